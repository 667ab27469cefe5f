"""Neutron's counterpart of Nova's fake hypervisor: it calls every port bound, and wires nothing."""
from neutron_lib.plugins.ml2 import api


class Driver(api.MechanismDriver):
    connectivity = "l2"

    def initialize(self):
        pass

    def bind_port(self, port):
        port.set_binding(port.segments_to_bind[0]["id"], "bridge", {"port_filter": True}, status="ACTIVE")
