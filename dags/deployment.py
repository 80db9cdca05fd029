"""The settings of an Airflow deployment, from the `[jarua]` section of its configuration when the DAG is parsed."""

from airflow.sdk import conf
from pydantic import Field, Json

from jarua.config.settings import Section


class Deployment(Section):
    """Each field is also an environment variable, such as `AIRFLOW__JARUA__SCHEDULE`."""

    schedule: str | None = None
    job: str = ""
    out: str = ""
    previous: str = ""
    publish_to: str = ""
    publish_profiles: bool = False
    preset: str = ""
    settings: Json[list[str]] | None = None
    most_rounds: int = Field(10, ge=1)
    pool: str | None = None
    queue: str | None = None
    train_pool: str | None = None
    train_queue: str | None = None
    retries: int = Field(2, ge=0)
    retry_seconds: float = Field(60, ge=0)
    min_match_share: float | None = Field(None, ge=0, le=1)
    max_precision_drop: float | None = Field(None, ge=0, le=1)
    match_on_spark: bool = False
    bundle: str | None = None
    spark_conf: Json[dict[str, str | int | float]] | None = None

    @classmethod
    def from_airflow_config(cls) -> Deployment:
        section = conf.as_dict(display_sensitive=True).get("jarua", {})
        return cls.model_validate({name: value for name, value in section.items() if value != ""})
