#!/usr/bin/env bash
# Makes .venv with Python 3.12 and the pinned dependencies. The argument lists extras to add.
set -euo pipefail
cd "$(dirname "$0")/.."
extras=${1:-}

system_install() {
  echo "robotd needs $2. Installing the Debian package $1 with apt-get."
  local sudo=
  [ "$(id -u)" = 0 ] || sudo=sudo
  $sudo apt-get update -qq
  $sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq "$1" >/dev/null
}

if [ "$(uname)" = Linux ] && ! /sbin/ldconfig -p | grep -E 'libOSMesa|libEGL_mesa' >/dev/null; then
  system_install libosmesa6 "a software GL library to draw the twin's pictures"
fi

if [[ $extras == *dev* && $(uname) == Linux ]] && [ -z "$(type -P chromium google-chrome)" ]; then
  system_install chromium "Chromium to test the console"
fi

stamp=.venv/.installed-${extras:-base}
if [ "$stamp" -nt pyproject.toml ] && [ "$stamp" -nt constraints.txt ]; then
  exit 0
fi

PATH=$PATH:$PWD/.tools/bin
if ! command -v uv >/dev/null; then
  # Any Python will do for this, so ask from outside the reach of .python-version.
  find_python() { (cd / && python3 -c 'import ensurepip, sys; print(sys.executable)' 2>/dev/null); }
  find_python >/dev/null || system_install python3-venv "Python's venv module"
  "$(find_python)" -m venv .tools
  .tools/bin/pip install --quiet --disable-pip-version-check uv==0.14.0
fi

echo "Installing robotd${extras:+ with $extras} into .venv."
[ -x .venv/bin/python ] || uv venv --quiet --python 3.12 .venv
uv pip install --quiet --python .venv --compile-bytecode -c constraints.txt -e ".${extras:+[$extras]}"
.venv/bin/python -m compileall -q robotd
touch "$stamp"
