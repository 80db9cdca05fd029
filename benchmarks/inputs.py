"""Benchmark inputs: generated networks, and skewed or modified copies of them."""

import functools
import re
import shutil
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.common import list_network_directories, read_table
from jarua.synthetic.multi_network import generate_multi_network
from jarua.synthetic.network_pair import generate_network_pair


def resolve_data_directory(name: str, work: Path) -> Path:
    """Return the directory `name`. For `2000` or `5x2000`, generate two or five networks of that size in `work`."""
    if not re.fullmatch(r"(\d+x)?\d+", name):
        return Path(name).absolute()
    if not (directory := work / "generated" / name).exists():
        shutil.rmtree(partial := directory.with_suffix(".partial"), ignore_errors=True)
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:  # so that its memory is free again for the runs
            count, _, users = name.rpartition("x")
            names = tuple(f"site-{index}" for index in range(int(count or 0)))
            generate = (
                functools.partial(generate_multi_network, network_names=names, duplicate_fraction=0)
                if count
                else generate_network_pair
            )
            pool.submit(generate, partial, int(users)).result().rename(directory)
    return directory


def build_skewed_tables(data: Path, case: str) -> dict[str, pd.DataFrame]:
    """Return tables in which each network has a hub related to all users, or one name for a fifth of its users."""
    tables = {}
    for network in ("source", "target"):
        profiles = read_table(data, f"{network}/profiles")
        if case == "hub":
            star = pd.DataFrame({"src": profiles["id"][0], "dst": profiles["id"][1:]})
            tables[f"{network}/relations"] = pd.concat([read_table(data, f"{network}/relations"), star])
        else:
            tables[f"{network}/profiles"] = profiles.assign(
                name=profiles["name"].mask(profiles.index % 5 == 0, "Li Wei")
            )
    return tables


def simulate_snapshots(
    data: Path, fraction: float = 0.05
) -> tuple[dict[str, pd.DataFrame], dict[str, pd.DataFrame], set[str]]:
    """Return two snapshots, and the ids of the `fraction` of users added, deleted or edited (a third each)."""
    rng, before, after, touched = np.random.default_rng(0), {}, {}, set()
    for network in list_network_directories(data):
        profiles, relations = read_table(data, f"{network}/profiles"), read_table(data, f"{network}/relations")
        change_type = np.floor(rng.random(len(profiles)) * 3 / fraction)
        touched |= set(profiles["id"][change_type < 3])
        edited = profiles.assign(bio=profiles["bio"].mask(change_type == 2, np.roll(profiles["bio"], 1)))
        for crawl, rows, absent in ((before, edited, 0), (after, profiles, 1)):
            crawl[f"{network}/profiles"] = rows[change_type != absent]
            crawl[f"{network}/relations"] = relations[
                ~relations.isin(set(profiles["id"][change_type == absent])).any(axis=1)
            ]
    return before, after, touched
