#!/usr/bin/env bash
# Install what is missing: Debian's packages, Python, then this project with the extras named into .venv.
set -euo pipefail
cd "$(dirname "$0")/.."
extra=$1

packages=(torcs libegl1 libgl1-mesa-dri python3-venv xvfb xdotool)
if [ "$extra" != test ]; then packages+=(iproute2 chromium); fi
missing=()
for package in "${packages[@]}"; do
  [ "$(dpkg-query --show --showformat '${db:Status-Status}' "$package" 2>/dev/null)" = installed ] || missing+=("$package")
done
if [ ${#missing[@]} -gt 0 ]; then
  as_root=(env DEBIAN_FRONTEND=noninteractive)
  echo "Installing system packages: ${missing[*]}"
  if [ "$(id -u)" -ne 0 ]; then
    echo "That takes root, so sudo may ask for your password."
    as_root=(sudo "${as_root[@]}")
  fi
  "${as_root[@]}" apt-get update
  "${as_root[@]}" apt-get install --yes --no-install-recommends "${missing[@]}"
fi

tools/make_venv.sh
installed=.venv/.installed-$extra
if [ ! "$installed" -nt pyproject.toml ]; then
  .venv/bin/pip install --editable ".[$extra]"
  touch "$installed"
fi
