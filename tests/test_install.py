"""robotd as it is for someone without the checkout."""

import json
import os
import shutil
import subprocess
import sys
from urllib.request import urlopen

import pytest


@pytest.fixture(scope="module", params=["wheel", "git"])
def installed(request, pytestconfig, tmp_path_factory):
    """The program, in an environment that has nothing else."""
    root, home = pytestconfig.rootpath, tmp_path_factory.mktemp("100% elsewhere", numbered=True)
    uv = shutil.which("uv", path=f"{os.environ['PATH']}:{root / '.tools/bin'}")
    if request.param == "wheel":  # by way of the source archive, as a release is built
        subprocess.run([uv, "build", "-q", root, "-o", home], check=True)
        (source,) = home.glob("*.whl")
    elif (root / ".git").exists():
        source = f"git+{root.as_uri()}"
    else:
        pytest.skip("this is no git repository")
    subprocess.run([uv, "venv", "-q", "-p", sys.executable, venv := home / "venv"], check=True)
    pins = "-c", "constraints.txt"
    subprocess.run([uv, "pip", "install", "-q", "-p", venv, *pins, source], cwd=root, check=True)
    return venv / "bin/robotd"


def run(folder, *command, **variables):
    environment = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
    options = {"cwd": folder, "env": environment | variables, "stdin": subprocess.DEVNULL}
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert not done.returncode, done.stderr
    return done.stdout


def test_the_demo_runs_and_the_console_loads_in_an_empty_folder(installed, tmp_path, pytestconfig):
    report = run(tmp_path, installed, "demo", "--fast", "--runs=1", "--session=s", "--json")
    assert json.loads(report)["runs"][0]["finished_by"] == "expert"
    command = [installed, "console", "--port=0"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as console:
        try:
            address = console.stdout.readline().split()[1]
            assert "static/main.js" in read(address)
            for file in pytestconfig.rootpath.glob("robotd/console/static/*"):
                assert read(f"{address}static/{file.name}")
            assert "practice" in read(f"{address}reports/s.html")
        finally:
            console.terminate()


def read(address):
    with urlopen(address) as reply:
        return reply.read().decode()


def test_the_units_are_written_for_this_installation(installed, tmp_path):
    run(tmp_path, installed, "service", "units")
    assert len(list((tmp_path / "units").iterdir())) == 4
    unit = (path := tmp_path / "units/robotd-twin.service").read_text()
    assert f'"PATH={str(installed.parent).replace("%", "%%")}:' in unit
    assert f"WorkingDirectory={tmp_path}\n" in unit
    path.write_text("mine")
    again = subprocess.run([installed, "service", "units"], cwd=tmp_path, capture_output=True)
    assert (again.returncode, path.read_text()) == (1, "mine")


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("sto", "stop"),
        ("dataset b", "build"),
        ("eval --no-r", "--no-rescue"),
        ("eval v", "v6"),
        ("report f", "first"),
        ("set grip.s", "grip.squeeze="),
    ],
)
def test_bash_completes_commands_options_and_names(installed, tmp_path, typed, offered):
    (tmp_path / "sessions/first").mkdir(parents=True)
    (tmp_path / "policies").mkdir()
    (tmp_path / "policies/v6.toml").touch()
    script = f"""
        eval "$(robotd --show-completion)"
        COMP_WORDS=(robotd {typed}) COMP_CWORD={len(typed.split())}
        _robotd_completion robotd
        echo "${{COMPREPLY[@]}}"
    """
    path = f"{installed.parent}:{os.environ['PATH']}"
    assert run(tmp_path, "bash", "-c", script, PATH=path).split() == [offered]
