"""`jarua demo`: generate three networks, find their people, and evaluate against their ground truth."""

from typing import Annotated

import typer

from jarua.errors import Refusal

DEMO_USER_COUNT, TUTORIAL_USER_COUNT = 1000, 1500


def run_command(
    out: Annotated[str, typer.Option(metavar="DIR", help="The run directory, on disk.")] = "runs/demo",
) -> None:
    """Generate three small networks, find their people, and score the result."""
    print(run_demo(out))


def run_demo(out: str) -> str:
    """Generate networks in `out`/demo-sites, run on them, and return a sentence with the metrics."""
    from jarua.ingest.job.loader import load_job
    from jarua.report.evaluate import evaluate_run
    from jarua.runner import run_job
    from jarua.runtime.display import ProgressDisplay
    from jarua.runtime.lease import lock_directory
    from jarua.storage.location import Location
    from jarua.synthetic.multi_network import generate_multi_network
    from jarua.synthetic.network_pair import generate_network_pair

    root = Location.from_path(out)
    if not root.is_local:
        raise Refusal(f"{out} is not on disk, where the demo writes its networks. Give --out a local directory.")
    with lock_directory(root):  # the tutorial uses both
        generate_network_pair((root / "demo-data").path, TUTORIAL_USER_COUNT, with_posts=True)
        data = generate_multi_network((root / "demo-sites").path, DEMO_USER_COUNT)
    ProgressDisplay().log_message(
        f"Generated three synthetic networks of {DEMO_USER_COUNT:,} people, some with second accounts, in {data}"
    )
    run_job(load_job(data, overrides=["duplicates=[forum, microblog, photos]"]), out)
    metrics = evaluate_run(out, str(data / "truth.parquet"))
    return (
        f"Against the true pairs that the run never saw: precision {metrics['precision']:.3f}, "
        f"recall {metrics['recall']:.3f}, F1 {metrics['f1']:.3f}."
    )
