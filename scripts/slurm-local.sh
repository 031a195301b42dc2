#!/bin/sh
# Runs a command against a real one-node Slurm, then stops it:
#
#   sudo scripts/slurm-local.sh go test ./cmd/basin -run Slurm
#
# The daemons live in a network namespace of their own and keep their state in a
# temporary folder, so they neither see nor disturb another Slurm. The command has
# no network either: download Go modules first. Needs root, and Debian or Ubuntu.
set -eu
[ $# -gt 0 ] || { echo "usage: $0 COMMAND [ARGUMENT]..." >&2; exit 2; }
[ "$(id -u)" = 0 ] || { echo "$0: needs root" >&2; exit 1; }
PATH=$PATH:/usr/sbin:/sbin

if [ "$1" != --inside ]; then
	for program in slurmctld slurmd sbatch munged ip; do
		command -v $program >/dev/null && continue
		apt-get update -qq
		DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends slurmctld slurmd slurm-client munge iproute2 >/dev/null
	done
	exec unshare --net sh "$0" --inside "$@"
fi
shift

ip link set lo up
# With 127.0.0.1 alone, the resolver takes the machine to have no IPv4 address.
ip address add 127.0.0.2/8 dev lo

state=$(mktemp -d)
chmod 755 "$state"
export SLURM_CONF="$state/slurm.conf"
daemons=
stop() {
	if [ -e "$state/up" ]; then
		scancel --user=root || true
		for _ in $(seq 50); do [ -n "$(squeue --noheader)" ] && sleep 0.2 || break; done
	fi
	kill $daemons 2>/dev/null || true
	wait
	rm -rf "$state"
}
trap stop EXIT
trap 'exit 130' INT TERM

host=$(hostname -s)
cat >"$SLURM_CONF" <<CONF
ClusterName=basin
SlurmctldHost=$host(127.0.0.1)
SlurmUser=root
AuthInfo=socket=$state/munge.socket
StateSaveLocation=$state/controller
SlurmdSpoolDir=$state/node
SlurmctldPidFile=$state/slurmctld.pid
SlurmdPidFile=$state/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
JobAcctGatherType=jobacct_gather/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1
MaxArraySize=${SLURM_MAX_ARRAY_SIZE:-1001}
NodeName=$host NodeAddr=127.0.0.1 CPUs=$(nproc)
PartitionName=local Nodes=$host Default=YES State=UP
CONF

mkdir "$state/controller" "$state/node"
(umask 077; head -c 128 /dev/urandom >"$state/munge.key")
munged --foreground --force --key-file="$state/munge.key" --socket="$state/munge.socket" \
	--pid-file="$state/munged.pid" --seed-file="$state/munged.seed" >"$state/munged.log" 2>&1 &
daemons=$!
for _ in $(seq 50); do [ -S "$state/munge.socket" ] && break; sleep 0.1; done
slurmctld -D >"$state/slurmctld.log" 2>&1 &
daemons="$! $daemons"
slurmd -D >"$state/slurmd.log" 2>&1 &
daemons="$! $daemons"

deadline=$(($(date +%s) + 60))
until [ "$(sinfo --noheader --format=%t 2>/dev/null)" = idle ]; do
	[ "$(date +%s)" -lt $deadline ] || { tail "$state"/*.log >&2; echo "$0: Slurm did not start" >&2; exit 1; }
	sleep 0.2
done
touch "$state/up"
"$@"
