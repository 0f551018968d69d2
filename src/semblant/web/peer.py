"""Identify the operating system user at the client end of a local TCP connection."""

import ipaddress
import os
import socket
import struct
import sys
from contextlib import suppress

SocketAddress = tuple[str, int]

# Linux's socket diagnostics interface; see sock_diag(7).
_NETLINK_SOCK_DIAG = 4
_SOCK_DIAG_BY_FAMILY = 20
_NLM_F_REQUEST = 1
_TCP_LISTEN = 10
_ALL_BITS = 0xFFFFFFFF
_REQUEST = struct.Struct("=IHH8x BB2xI 4s16s16s4xII")  # nlmsghdr, inet_diag_req_v2
_RESPONSE = struct.Struct("=4xH10x xB62xII")  # nlmsg_type, idiag_state, idiag_uid, idiag_inode


def is_same_user(client: SocketAddress, server: SocketAddress) -> bool:
    """Return whether this process's user holds the socket connected from `client` to `server`.

    The result is False if the operating system does not report that socket's owner.
    """
    try:
        if sys.platform == "linux":
            return _query_socket_uid(client, server) == os.geteuid()
        return _is_held_by_own_process(client, server)
    except OSError:
        return False


def can_identify_browser(listener_host: str) -> bool:
    """Return whether `is_same_user` is reliable for a browser that connects to `listener_host`.

    It is not where a system service may relay the connection, as under WSL.
    """
    if sys.platform != "linux" or "WSL_DISTRO_NAME" in os.environ:
        return False
    with (
        socket.create_server(
            (listener_host, 0), family=get_address_family(listener_host)
        ) as listener,
        socket.create_connection(listener.getsockname()[:2]) as connection,
    ):
        return is_same_user(connection.getsockname()[:2], connection.getpeername()[:2])


def get_address_family(host: str) -> socket.AddressFamily:
    """Return IPv6 if `host` has a colon, or else IPv4. The host is not resolved."""
    return socket.AF_INET6 if ":" in host else socket.AF_INET


def _query_socket_uid(client: SocketAddress, server: SocketAddress) -> int | None:
    """Return the uid that owns the `client` socket, from Linux's sock_diag, or None if unknown."""
    request = _REQUEST.pack(
        _REQUEST.size,
        _SOCK_DIAG_BY_FAMILY,
        _NLM_F_REQUEST,
        get_address_family(client[0]),
        socket.IPPROTO_TCP,
        _ALL_BITS,  # any state
        struct.pack("!HH", client[1], server[1]),
        ipaddress.ip_address(client[0]).packed,
        ipaddress.ip_address(server[0]).packed,
        _ALL_BITS,  # this and the next: INET_DIAG_NOCOOKIE
        _ALL_BITS,
    )
    if sys.platform != "linux":  # For mypy: other systems have no AF_NETLINK.
        return None
    with socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM, _NETLINK_SOCK_DIAG) as netlink:
        netlink.send(request)
        response = netlink.recv(8192)
    if len(response) < _RESPONSE.size:
        return None
    message_type, state, uid, inode = _RESPONSE.unpack_from(response)
    # Without a matching connection, the kernel returns any listener on the client's port. It
    # reports a socket that its process has closed with inode 0 and uid 0, which is also root's.
    if message_type != _SOCK_DIAG_BY_FAMILY or state == _TCP_LISTEN or inode == 0:
        return None
    return int(uid)


def _is_held_by_own_process(client: SocketAddress, server: SocketAddress) -> bool:
    """Return whether psutil finds the `client` socket in a process of the current user."""
    import psutil

    try:
        connections = psutil.net_connections("tcp")
        pids = [
            connection.pid
            for connection in connections
            if (connection.laddr, connection.raddr) == (client, server)
        ]
    except psutil.AccessDenied:  # macOS gives the system-wide table only to root
        pids = psutil.pids()[::-1]
    username = psutil.Process().username()
    for pid in filter(None, pids):
        with suppress(psutil.Error):
            process = psutil.Process(pid)
            if process.username() == username and any(
                (connection.laddr, connection.raddr) == (client, server)
                for connection in process.net_connections("tcp")
            ):
                return True
    return False
