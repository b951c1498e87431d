"""Several machines on one: Linux namespaces, joined by a network that leads nowhere else.

Each machine has its own address, host name, processes, `/tmp` and `/dev/shm`, and knows the others
by name. Every mount is made inside a namespace, so the real machine is never changed.
"""

import os
import signal
import subprocess
from contextlib import ExitStack, contextmanager
from pathlib import Path

from support.needs import need, program
from support.processes import finish, started, wait_until

_NAMESPACES = ["--net", "--mount", "--uts", "--pid"]
_BOOT = """
hosts=$1 disk=$2 name=$3
shift 3
echo "$name" > /proc/sys/kernel/hostname
mount --bind "$hosts" /etc/hosts
mount -t tmpfs tmpfs /dev/shm
for folder; do
    mkdir -p "$disk/${folder#/tmp/}"
    mount --bind "$folder" "$disk/${folder#/tmp/}"
done
mount --rbind "$disk" /tmp
touch /tmp/booted
sleep infinity & wait
"""


@contextmanager
def network(folder, names, software):
    """Gives a function that boots the machine of one of these names.

    `software` lists the folders that every machine must see, even if they are under `/tmp`.
    """
    trial = [program("unshare"), *_NAMESPACES, "--fork", "--mount-proc", program("ip"), "link"]
    made = subprocess.run([*trial, "add", "name", "cable", "type", "veth"], capture_output=True)
    need(made.returncode == 0, f"network namespaces need root: {made.stderr.decode()}")
    addresses = {name: f"10.99.0.{number}" for number, name in enumerate(names, start=1)}
    lines = [f"{address} {name}\n" for name, address in addresses.items()]
    (folder / "hosts").write_text("".join(["127.0.0.1 localhost\n", *lines]))
    hidden = sorted({Path(path) for path in software if Path(path).is_relative_to("/tmp")})

    with ExitStack() as running:
        bridge = "ip link add name switch up type bridge && echo up && exec sleep infinity"
        command = ["unshare", "--net", "sh", "-c", bridge]
        switch = running.enter_context(started(command, stdout=subprocess.PIPE))
        assert switch.stdout.readline() == "up\n"

        def boot(name):
            (disk := folder / name).mkdir()
            command = ["unshare", *_NAMESPACES, "--kill-child", "--mount-proc", "bash", "-euc"]
            command += [_BOOT, "boot", folder / "hosts", disk, name, *hidden]
            process = running.enter_context(started(command))
            wait_until((disk / "booted").exists, process)
            machine = Machine(
                name, addresses[name], disk, process, running.enter_context(ExitStack())
            )
            running.callback(machine.kill)
            pid = machine.pid
            cable = f"name cable{pid} up master switch type veth peer name eth0 netns {pid}"
            finish(
                ["nsenter", "--net", f"--target={switch.pid}", "ip", "link", "add", *cable.split()]
            )
            plug = f"ip address add {machine.address}/24 dev eth0; ip link set eth0 up"
            machine.run(["sh", "-ec", f"{plug}; ip link set lo up"], {"PATH": os.environ["PATH"]})
            return machine

        yield boot


class Machine:
    def __init__(self, name, address, disk, process, services):
        self.name, self.address = name, address
        self.disk = disk
        """Its `/tmp`, as seen from outside."""
        self._process, self._services = process, services
        self.pid = int(finish([program("pgrep"), "--parent", process.pid]).stdout)

    def run(self, command, variables, folder="/tmp", **options):
        return finish(self._inside(command, variables, folder), **options)

    def start(self, command, variables, log, folder="/tmp"):
        """Run this until the machine goes. Its output is in the file `log` on the disk."""
        output = self._services.enter_context((self.disk / log).open("w"))
        inside = self._inside(command, variables, folder)
        return self._services.enter_context(started(inside, stdout=output, stderr=output))

    def kill(self):
        """SIGKILL for its first process, on which the kernel does the same to all the others."""
        if self._process.poll() is None:
            os.kill(self.pid, signal.SIGKILL)
            self._process.wait()

    @contextmanager
    def visited(self):
        """Puts this thread on the machine's network, so that its ports are on localhost."""
        with Path("/proc/thread-self/ns/net").open() as home:
            with Path(f"/proc/{self.pid}/ns/net").open() as away:
                os.setns(away)
            try:
                yield
            finally:
                os.setns(home)

    def _inside(self, command, variables, folder):
        settings = [f"{name}={value}" for name, value in variables.items()]
        enter = ["nsenter", f"--target={self.pid}", *_NAMESPACES]
        return [*enter, "env", "--ignore-environment", f"--chdir={folder}", *settings, *command]
