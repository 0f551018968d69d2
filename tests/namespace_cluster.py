"""A Ray cluster whose nodes each have their own network namespace and library directory.

Use it in a process that has new network and mount namespaces, which becomes the head's. A bridge
joins the nodes, and nothing has a route out.
"""

import subprocess
import sys
from contextlib import suppress

import psutil
from support import wait_until

HEAD_IP = "10.77.0.1"
HEAD_ADDRESS = f"{HEAD_IP}:6379"
# Otherwise Ray would look for a cloud's metadata service, and for its route to the internet.
START_SCRIPT = """
import sys, ray._private.node, ray.scripts.scripts
ray._private.node.Node.start_api_server = lambda *_, **__: None
ray._private.services.node_ip_address_from_perspective = lambda *_: sys.argv[1]
ray.scripts.scripts.start(sys.argv[2:])
"""
WORKER_SCRIPT = """
set -e
disk=$1 library=$2 ip=$3 && shift 3
mount --bind "$disk" "$library"
echo ready && read interface
ip link set lo up && ip address add "$ip/24" dev "$interface" && ip link set "$interface" up
exec "$@"
"""


def run_ip_command(command):
    subprocess.run(["ip", *command.split()], check=True)


def build_start_command(ip, *options):
    common = f"--block --disable-usage-stats --node-ip-address={ip} --object-store-memory=100000000"
    return [sys.executable, "-c", START_SCRIPT, ip, *common.split(), *options]


def kill_process_tree(process):
    for each in [*psutil.Process(process.pid).children(recursive=True), process]:
        with suppress(psutil.NoSuchProcess):
            each.kill()
    process.wait()


class NamespaceCluster:
    """A head without cores, and workers that see `directory`/disk N at `library_path`."""

    def __init__(self, directory, library_path):
        self._directory = directory
        self._library_path = library_path
        self._workers = {}
        self._link_count = 0
        library_path.mkdir()
        run_ip_command("link set lo up")
        run_ip_command("link add bridge0 type bridge")
        run_ip_command(f"address add {HEAD_IP}/24 dev bridge0")
        run_ip_command("link set bridge0 up")
        command = build_start_command(HEAD_IP, "--head", "--num-cpus=0", "--port=6379")
        self._head = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        self._wait_for_start(self._head)

    def get_disk(self, number):
        return self._directory / f"disk {number}"

    def start_worker(self, number):
        self.get_disk(number).mkdir(exist_ok=True)
        self._link_count += 1
        link = f"link{self._link_count}"
        ip = f"10.77.0.{self._link_count + 1}"
        start_command = build_start_command(ip, f"--address={HEAD_ADDRESS}", "--num-cpus=1")
        script_arguments = "sh", self.get_disk(number), self._library_path, ip, *start_command
        process = self._workers[number] = subprocess.Popen(
            ["unshare", "--net", "--mount", "sh", "-c", WORKER_SCRIPT, *script_arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        assert process.stdout.readline() == "ready\n"
        run_ip_command(f"link add {link} type veth peer name {link}b netns {process.pid}")
        run_ip_command(f"link set {link} master bridge0 up")
        print(f"{link}b", file=process.stdin, flush=True)
        self._wait_for_start(process)

    def kill_worker(self, number):
        kill_process_tree(self._workers.pop(number))

    def close(self):
        for process in [*self._workers.values(), self._head]:
            kill_process_tree(process)

    def _wait_for_start(self, process):
        def has_started():
            line = process.stdout.readline()
            assert line, "the node has exited"
            return "Ray runtime started" in line

        wait_until(has_started, 300)
