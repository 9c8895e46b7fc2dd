"""Machines made of Linux namespaces, on a network of their own that has no route out."""

import os
import shutil
import subprocess
import sys


def unavailable_because():
    """Why this machine cannot make hosts, or None if it can."""
    if sys.platform != "linux" or os.geteuid():
        return "hosts are made of namespaces, which takes root on Linux"
    if missing := [tool for tool in ("ip", "unshare", "nsenter", "mount") if not shutil.which(tool)]:
        return f"hosts are made with {missing[0]}, which is not installed"
    if subprocess.run([*_UNSHARE, "ip", "link", "add", "type", "veth"], capture_output=True).returncode:
        return "this system does not allow namespaces or virtual network links"
    return None


_UNSHARE = ["unshare", "--net", "--pid", "--mount-proc", "--fork", "--kill-child"]
# The first process of a host. It reaps orphans, and ends when its input closes, taking all others along: so no host
# outlives the tests, however they end.
_INIT = ["bash", "-c", "echo; cat >/dev/null; exit"]


class Host:
    """Has its own network, processes and mounts."""

    def __init__(self, address, environment):
        self.address, self._environment = address, environment
        self._process = subprocess.Popen([*_UNSHARE, *_INIT], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self._process.stdout.readline()
        self._services = []
        self.shell("ip link set lo up")

    @property
    def network(self):
        return f"/proc/{self._process.pid}/ns/net"

    def command(self, *words, folder="/"):
        namespaces = f"/proc/{self._process.pid}/ns"
        entered = f"--net={self.network}", f"--mount={namespaces}/mnt", f"--pid={namespaces}/pid_for_children"
        return ["nsenter", *entered, "env", f"--chdir={folder}", *map(str, words)]

    def run(self, *words, folder="/", check=True):
        command = self.command("timeout", 80, *words, folder=folder)
        done = subprocess.run(command, env=self._environment, capture_output=True, text=True)
        assert not (check and done.returncode), done.stdout + done.stderr
        return done

    def shell(self, script):
        return self.run("sh", "-ec", script).stdout

    def serve(self, *words, log):
        """Start a program that runs for as long as the host does."""
        with open(log, "w") as file:
            self._services.append(
                subprocess.Popen(self.command(*words), env=self._environment, stdout=file, stderr=file)
            )

    def kill(self):
        """Every process gets SIGKILL from the kernel."""
        self._process.stdin.close()
        for process in (*self._services, self._process):
            process.wait(60)
        self._process.stdout.close()


class Network:
    """A bridge, which lives on the host `gateway`."""

    def __init__(self, environment):
        self._environment = environment
        self.gateway = Host(address(254), environment)
        # Left to itself a bridge borrows a port's hardware address, and falls silent when that port's host is killed.
        self.gateway.shell("ip link add hub address 02:00:00:00:00:fe type bridge")
        self.gateway.shell(f"ip addr add {address(254)}/24 dev hub; ip link set hub up")
        self._hosts = [self.gateway]

    def add_host(self):
        number = len(self._hosts)
        self._hosts.append(host := Host(address(number), self._environment))
        # Made from outside, where both ends' namespaces have a name.
        cable = f"ip link add port{number} type veth peer name eth0 netns {host.network}"
        subprocess.run(["nsenter", f"--net={self.gateway.network}", *cable.split()], check=True)
        self.gateway.shell(f"ip link set port{number} master hub up")
        host.shell(f"ip addr add {host.address}/24 dev eth0; ip link set eth0 up")
        return host

    def close(self):
        for host in self._hosts:
            host.kill()


def address(number):
    return f"10.93.0.{number}"
