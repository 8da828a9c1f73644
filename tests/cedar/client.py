"""A CEDAR client that can also do what HTCondor's never would. The real ones are in tests_slow/clients."""

import base64
import os
import socket

from kuntur.cedar.frames import Stream
from kuntur.cedar.handshake import FS, TOKEN
from kuntur.cedar.keys import KeyShare, token_proof
from kuntur.cedar.values import Reader, ad_of, pack
from kuntur.wire.address import split_address

ANY, SLOTS, ADVERTISE, ACT, SPOOL, RETRIEVE, HISTORY, JOBS, QUEUE = 48, 5, 58, 478, 488, 489, 515, 516, 1112


def hello(command, share, methods="FS,TOKEN"):
    return ad_of(Command=command, AuthMethods=methods, CryptoMethods="AES", ECDHPublicKey=share.public)


class Client:
    def __init__(self, address):
        self.socket = socket.create_connection(split_address(address), 60)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.stream = Stream()
        self.stream.most_bytes = 1 << 30

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.socket.close()

    def send(self, *items, tail=b""):
        self.stream.send(pack(*items, sealed=self.stream.is_sealed) + tail)
        self.socket.sendall(self.stream.take_output())

    def receive(self):
        while (message := self.stream.next_message()) is None:
            if not (data := self.socket.recv(1 << 16)):
                raise ConnectionResetError
            self.stream.feed(data)
        return Reader(message, sealed=self.stream.is_sealed)

    def ask(self, *items, tail=b""):
        self.send(*items, tail=tail)
        return self.receive()

    def begin(self, command, *, token="", methods="FS,TOKEN", prove=None):
        share = KeyShare(os.urandom(32))
        policy = self.ask(60010, hello(command, share, methods)).ad()
        self.key = share.agree(policy.get_str("ECDHPublicKey"))
        if policy.get_str("Authentication") == "YES":
            assert self.ask(method := TOKEN if token else FS).integer() == method
            if not (
                self._show(token) if token else (prove or Client.make_folder)(self, self.receive().string())
            ):
                raise PermissionError
            self.receive()
        self.stream.seal(self.key, os.urandom(16))
        self.session = self.receive().ad()
        return self

    def resume(self, command, earlier):
        wish = ad_of(
            Command=command, UseSession="YES", Sid=earlier.session.get_str("Sid"), ResumeResponse=True
        )
        verdict = self.ask(60010, wish).ad().get_str("ReturnCode")
        self.stream.seal(earlier.key, os.urandom(16))
        return verdict

    def make_folder(self, name, suffix=None, mode=0o700):
        suffix = "{}:{}".format(*self.socket.getpeername()) if suffix is None else suffix
        os.mkdir(name + suffix)
        try:
            os.chmod(name + suffix, mode)
            return self.ask(0, suffix).integer() == 0
        finally:
            os.rmdir(name + suffix)

    def _show(self, token):
        public, _, signature = token.rpartition(".")
        reply = self.ask(0, 3, "any", public, os.urandom(256))
        if reply.integer():
            return False
        reply.integer(), reply.string(), reply.integer(), reply.string(), reply.blob()
        challenge = reply.blob()
        proof = token_proof(base64.urlsafe_b64decode(signature + "=="), public, b"any\0" + challenge)
        self.send(0, 3, "any", challenge, proof)
        return True

    def set(self, cluster, proc, name, text):
        """As condor_submit does it, with no answer."""
        self.send(10027, cluster, proc, text, name, tail=b"\x02")

    def new_jobs(self, count, **attributes):
        cluster = self.ask(10002).integer()
        for proc in range(count):
            assert self.ask(10003, cluster).integer() == proc
        for name, text in attributes.items():
            self.set(cluster, -1, name, text)
        return cluster

    def commit(self):
        """The reason for a refusal, or the warnings."""
        reply = self.ask(10007)
        if reply.integer() < 0:
            reply.integer()
            return reply.ad().get_str("ErrorReason")
        return "" if reply.at_end else reply.ad().get_str("WarningReason")

    def jobs(self, **request):
        """The jobs, and the last ad."""
        ads = [self.ask(request).ad()]
        while ads[-1].text("Owner") != "0":
            ads.append(self.receive().ad())
        return ads[:-1], ads[-1]
