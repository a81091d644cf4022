#!/usr/bin/env bash
# Inside new network and UTS namespaces, makes a second host, joins the two by a link named `wire`, and runs a command.
# With `--shell HOST COMMAND` it is the ssh by which that command reaches the second host.
set -euo pipefail

on_second() { nsenter --target "$SECOND_HOST" --net --uts "$@"; }

if [[ $1 == --shell ]]; then
  on_second sh -c "${*:3}"
  exit
fi

# It lasts until this script ends and closes its input.
coproc unshare --net --uts sh -c 'echo ready; exec cat'
read -r <&"${COPROC[0]}"
export SECOND_HOST=$COPROC_PID

ip link add wire type veth peer name wire netns "$SECOND_HOST"
set_up='hostname host$0 && ip address add 192.0.2.$0/24 dev wire && ip link set wire up && ip link set lo up'
sh -c "$set_up" 1
on_second sh -c "$set_up" 2
"$@"
