import subprocess

import pytest

from infra.layers import build_package_layer, extra_parts
from infra.toolchain import PREFIX
from sluice.sources.sql.settings import SqlScan
from tests.sources.sql.driving import source
from tests.support.driving import sources


@pytest.mark.parametrize(
    ("scan", "parts", "is_local"),
    [
        ({}, ["layer-sql", "layer-mssql", "layer-mysql", "layer-postgresql"], False),
        (
            {"dialect": "mysql", "attachments": {"path": "p", "root": "s3://papers"}},
            ["layer-sql", "layer-mysql"],
            False,
        ),
        ({"dialect": "mysql", "attachments": {"path": "p", "root": "dms"}}, ["layer-sql", "layer-mysql"], True),
        ({"dialect": "sqlite"}, [], True),
    ],
)
def test_the_settings_say_what_to_deploy_and_survive_it(scan, parts, is_local):
    source(timeZone="Asia/Tokyo", rowAccess={"allow": "readers"}, **scan)
    config = sources()["docs"]
    assert (extra_parts([config]), config.scan.needs_this_machine) == (parts, is_local)
    assert SqlScan.model_validate(config.scan.model_dump(mode="json", by_alias=True)) == config.scan


@pytest.mark.skipif(not PREFIX.exists(), reason="`make synth` installs the Python that Lambda runs")
def test_the_layer_with_every_driver_fits_and_reads_a_database(pg, tmp_path):
    source()
    build_package_layer(tmp_path, "x86_64", extra_parts(sources().values()))
    assert sum(file.stat().st_size for file in tmp_path.rglob("*")) < 240 * 2**20
    script = f"""if True:
        import sys
        sys.path.insert(0, {str(tmp_path / "python")!r})
        import pymssql, pymysql, sluice.sources.sql.source, sqlalchemy
        from sluice.model.keying import AddKey, add_key
        print(len(add_key({{"at": "u4pru"}}, AddKey(hash_algorithm="whirlpool", truncate_location="at"))["_key"]))
        print(sqlalchemy.create_engine({pg.url!r}).connect().exec_driver_sql("SELECT 6 * 7").scalar())
    """
    ran = subprocess.run([PREFIX / "bin/python", "-ISB", "-c", script], capture_output=True, text=True)
    assert ran.stdout.split() == ["86", "42"], ran.stderr
