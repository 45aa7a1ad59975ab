#!/bin/sh
# Usage: install.sh PREFIX LISTEN [usb]
# Moves the unpacked bundle that holds this script, with the board's certificates/ beside it, under PREFIX and makes it
# the current release. The last release, the state, the runners and other lines of agent.flags stay.
# It also builds the runner of each NPU whose header the board has.
set -eu
prefix=${1:?usage: install.sh PREFIX LISTEN [usb]} listen=${2:?give an address such as 0.0.0.0:7879} usb=${3-}
bundle=$(cd "$(dirname "$0")" && pwd)

version=$("$bundle/bin/kiln-agent" --version) || {
  echo "This bundle does not run here; it must be for $(uname -m), with glibc 2.28 or later." >&2
  exit 1
}
mkdir -p "$prefix/releases" "$prefix/state" "$prefix/runners"
cd "$prefix"
last=$(readlink current || true)
for old in releases/*; do [ "$old" = "$last" ] || rm -rf "$old"; done
release=$(mktemp -u releases/XXXXXX)
mv "$bundle" "$release"

{
  [ ! -f agent.flags ] || grep -v -E '^--(state|runners|certificates|listen|usb)=' agent.flags || true
  printf '%s\n' "--state=$prefix/state" "--runners=$prefix/runners" "--listen=$listen" \
    "--certificates=$prefix/current/certificates" ${usb:+--usb=/dev/kiln-usb}
} >agent.flags.new
sed -e "s|@PREFIX@|$prefix|g" -e "${usb:+s/^#usb //}" "$release/kiln-agent.service" >kiln-agent.service
ln -sfn "$release" current.new
sync
mv agent.flags.new agent.flags
mv -T current.new current

echo "Installed $version in $prefix."
# The agent is of use without an NPU, so a failure here is only reported.
sh "$prefix/current/src/npu/plugins/build.sh" "$prefix/runners" 2>&1 || true
if [ -d /run/systemd/system ] && [ "$(id -u)" = 0 ]; then
  cp kiln-agent.service /etc/systemd/system/
  systemctl daemon-reload
  systemctl enable --quiet kiln-agent
  systemctl restart kiln-agent
  echo "It listens on $listen, and starts with the board."
else
  echo "No service was made, since that takes root and systemd. Start it with:"
  echo "  $prefix/current/bin/kiln-agent serve --flagfile=$prefix/agent.flags"
fi
