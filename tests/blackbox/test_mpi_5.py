"""Open MPI 5 and MPICH 5, from conda-forge. They find their launcher otherwise than 4 did."""

import os
import shutil
import subprocess

import pytest
from support import BUILD, ROOT, assert_reduced, berth, need, run

pytestmark = pytest.mark.heavy


@pytest.fixture(scope="module", params=["openmpi", "mpich"])
def program(request):
    need("cc")
    micromamba = shutil.which("micromamba") or pytest.skip("micromamba is not installed")
    prefix = BUILD / f"{request.param}-5"
    if not os.path.exists(prefix / "allreduce"):
        shutil.rmtree(prefix, ignore_errors=True)
        create = [
            micromamba,
            "create",
            "-qyp",
            prefix,
            "--override-channels",
            "-c",
            "conda-forge",
            f"{request.param}=5.0",
        ]
        subprocess.run(create, check=True, timeout=600)
        source = ROOT / "tests/programs/allreduce.c"
        link = (f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib,--allow-shlib-undefined", "-lmpi")
        run("cc", source, f"-I{prefix}/include", *link, "-o", prefix / "allreduce", status=0)
    return prefix / "allreduce"


@pytest.mark.parametrize("wrapper", [[], ["env"]], ids=["linked", "hidden"])
def test_all_ranks_are_one_world(program, wrapper):
    assert_reduced(berth("run", "-n", 3, *wrapper, program).stdout, [3])


def test_abort_ends_the_job_with_its_status(program):
    assert "aborted the job" in berth("run", "-n", 2, program, "abort", status=9).stderr


def test_without_pmix_there_are_no_worlds_of_one(program):
    result = berth("run", "-n", 2, "--pmi", "pmi", "env", program, status=None)
    if "mpich" in program.parent.name:
        assert_reduced(result.stdout, [2])
    else:
        assert result.returncode != 0 and result.stdout == ""
