from datetime import UTC, datetime
from fnmatch import fnmatchcase

import pytest

from jarua.dags.templates import get_series_globs, render_date_template
from jarua.errors import Refusal

DATE = datetime(2020, 2, 3, 4, 5, 6, tzinfo=UTC)


def test_the_dates_are_filled_in_as_airflow_writes_them():
    template = "{{ ds }} {{ ds_nodash }} {{ ts }} {{ ts_nodash }} {{ logical_date.strftime('%Y/%m') }}"
    assert (
        render_date_template("out", template, DATE)
        == "2020-02-03 20200203 2020-02-03T04:05:06+00:00 20200203T040506 2020/02"
    )


@pytest.mark.parametrize("field", ["ds", "ds_nodash", "ts", "logical_date.strftime('%b/%d')", "logical_date.day"])
def test_series_globs_match_every_date_and_no_other_directory(field):
    template = f"s3://runs1/{{{{ {field} }}}}"
    globs = get_series_globs("out", template, DATE)

    def is_matched(path):
        return any(fnmatchcase(path, glob) for glob in globs)

    for date in DATE, datetime(2018, 11, 30, tzinfo=UTC), datetime(2031, 7, 9, 23, 1, 2, 345, tzinfo=UTC):
        assert is_matched(path := render_date_template("out", template, date))
        assert not any(map(is_matched, [f"{path}-test", path.replace("runs1", "runs2"), "s3://runs1/latest"]))


@pytest.mark.parametrize("template", ["{{ conn.demo.password }}", "{{ var.value.key }}", "{% include 'a' %}", "{{ ds"])
def test_anything_else_is_refused(template):
    with pytest.raises(Refusal, match=r"param out fails.*It may use ds, "):
        render_date_template("out", template, DATE)
