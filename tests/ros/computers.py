"""Computers made of network namespaces, from which no packet can leave the test.

Run as a script, this is the client on one of them: it evaluates each line of its input.
"""

import json
import os
import select
import subprocess
import sys
from pathlib import Path

import pytest
import rclpy
from ros import harness

from uniflow_msgs.msg import Post

# Shifts the wall clock with which Fast DDS stamps one process's messages.
SKEW = """
#include <chrono>
#include <dlfcn.h>
#include <string.h>
#include <time.h>
using namespace std::chrono;
system_clock::time_point system_clock::now() noexcept {
    timespec time;
    clock_gettime(CLOCK_REALTIME, &time);
    // The kernel does not know of the shift, so it is only for stamps, and not for deadlines.
    Dl_info caller;
    dladdr(__builtin_return_address(0), &caller);
    bool is_stamp = caller.dli_sname && strstr(caller.dli_sname, "4rtps6Time_t");
    return time_point(seconds(time.tv_sec + is_stamp * SECONDS) + nanoseconds(time.tv_nsec));
}
"""


class Computer:
    """A network namespace with only a loopback interface, until it is plugged into another."""

    def __init__(self, ros, beside=None):
        self.ros = ros
        # Two namespaces can be joined by a cable only if one user namespace owns both.
        unshare = [*beside.enter, "unshare", "-n"] if beside else ["unshare", "-rn"]
        holder = ros.run(*unshare, "sh", "-c", "ip link set lo up && echo up && exec sleep 1h")
        ros.until(lambda: holder.output == "up\n" or holder.popen.poll() is not None)
        if holder.output != "up\n":
            pytest.skip(f"no network namespace can be made: {holder.output}")
        self.pid = holder.popen.pid
        self.enter = ["nsenter", "--preserve-credentials", "-U", "-n", "-t", str(self.pid)]

    def run(self, command):
        subprocess.run([*self.enter, *command.split()], check=True)

    def plug_into(self, other):
        """This computer becomes 192.0.2.1, and the other 192.0.2.2."""
        self.run(f"ip link add cable type veth peer name cable netns {other.pid}")
        for number, computer in enumerate([self, other], 1):
            computer.run(f"ip address add 192.0.2.{number}/24 dev cable")
            computer.run("ip link set cable up")
            computer.run("ip route add default dev cable")

    def spawn(self, *args, env=None, **options):
        """Starts a node, and gives its process."""
        env = environment(env)
        return self.ros.spawn(*args, prefix=self.enter, env=env, **options).process

    def start(self, *args, **options):
        process = self.spawn(*args, **options)
        self.ros.until(lambda: "node is active" in process.output or process.popen.poll())
        assert process.popen.poll() is None, process.output
        return process

    def client(self, env=None, skew=0):
        """A client whose clock is `skew` seconds ahead."""
        env = environment(env)
        if skew:
            env["LD_PRELOAD"] = library = str(self.ros.folder / f"skew{skew}.so")
            build = ["c++", "-shared", "-fPIC", f"-DSECONDS={skew}", "-o", library, "-xc++", "-"]
            subprocess.run(build, input=SKEW, text=True, check=True)
        return Client(self.ros, self.enter, env)


def environment(changes):
    """What a user has after sourcing ROS, whose setup script asks for the whole subnet."""
    path = os.pathsep.join([str(Path(__file__).parent.parent), os.environ.get("PYTHONPATH", "")])
    sourced = {"ROS_AUTOMATIC_DISCOVERY_RANGE": "SUBNET", "PYTHONPATH": path}
    return os.environ | sourced | (changes or {})


class Client:
    """Calling it evaluates an expression in another process, with the names of `serve`."""

    def __init__(self, ros, prefix, env):
        self.answers, theirs = os.pipe()
        command = [*prefix, sys.executable, __file__, ros.namespace, theirs]
        self.process = ros.run(*command, env=env, stdin=subprocess.PIPE, pass_fds=[theirs])
        os.close(theirs)

    def __call__(self, expression):
        os.write(self.process.popen.stdin.fileno(), f"{expression}\n".encode())
        assert select.select([self.answers], [], [], harness.DEADLINE)[0], expression
        answer = os.read(self.answers, 1 << 16)
        assert answer, self.process.output
        return json.loads(answer)


def serve(namespace, answers):
    rclpy.init(signal_handler_options=rclpy.SignalHandlerOptions.NO)
    ros = harness.Ros(namespace, None)
    names = {"ros": ros, "cell": harness.Cell(ros, "cell"), "Post": Post}
    for line in sys.stdin:
        os.write(int(answers), json.dumps(eval(line, names), default=str).encode())


if __name__ == "__main__":
    serve(*sys.argv[1:])
