"""Inputs and outputs at URLs."""

import datetime
import errno
import hashlib
import ipaddress
import random
import ssl

import psutil
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from fsspec.implementations.local import LocalFileSystem
from fsspec.registry import known_implementations
from transfer.rig import Aborted, Machine, failure, make, tree
from transfer.web_site import Site

from kuntur.classad import ClassAd
from kuntur.transfer import capabilities

BLOB = random.Random(3).randbytes(1 << 20)


@pytest.fixture
def site():
    with Site() as started:
        started.files["/blob"] = BLOB
        yield started


def test_passing_errors_are_waited_out_and_a_download_resumes(access, site, tmp_path):
    machine = Machine(access, tmp_path, "URL_TRANSFER_STALL_TIMEOUT = 0.5")
    site.mishaps = [503, "truncate", 429, "stall"]
    run = machine.run(TransferInput=f"{site.url}/blob?token=1").staged_in()
    assert (run.scratch / "blob").read_bytes() == BLOB and run.files.bytes_in == len(BLOB)
    assert [headers["Range"] for headers in site.requests[:5]] == [
        None,
        None,
        *["bytes=524288-"] * 2,
        "bytes=786432-",
    ]


def test_a_server_without_ranges_sends_it_all_again(machine, site):
    site.mishaps, site.ranges = ["truncate"], False
    for _ in range(2):
        assert (
            machine.run(TransferInput=f"{site.url}/blob").staged_in().scratch / "blob"
        ).read_bytes() == BLOB


@pytest.mark.parametrize(("mishap", "said"), [(503, "503"), ("truncate", "524288 of 1048576")])
def test_a_server_that_stays_down_is_blamed_on_the_network(machine, site, mishap, said):
    site.mishaps, site.ranges = [mishap] * 99, False
    error = failure(machine.run(TransferInput=f"{site.url}/blob").files.stage_in)
    assert (error.hold_code, error.blame, error.retry, len(site.requests)) == (13, "network", True, 5)
    assert said in error.cause


def test_a_lasting_error_is_not_tried_again_and_shows_no_secret(machine, site):
    url = site.url.replace("//", "//ana:hunter2@") + "/absent?signature=hunter3"
    error = failure(machine.run(TransferInput=url).files.stage_in)
    assert (error.errno, error.blame, error.retry) == (errno.ENOENT, "job", False)
    assert "/absent" in error.cause and "404" in error.cause and "hunter" not in error.cause
    assert [headers["Authorization"] for headers in site.requests] == ["Basic YW5hOmh1bnRlcjI="]


def fetched(machine, url):
    (path,) = machine.run(TransferInput=url).staged_in().scratch.iterdir()
    return path.read_bytes()


def test_the_cache_serves_a_url_that_is_named_with_its_checksum(machine, site):
    url = f"{site.url}/blob#sha256={hashlib.sha256(BLOB).hexdigest()}"
    site.files["/blob"] = BLOB[::-1]
    assert failure(fetched, machine, url).errno == errno.EBADMSG
    site.files["/blob"] = BLOB
    assert fetched(machine, url) == BLOB
    site.mishaps = ["truncate"]  # which a further download would have to resume
    assert (fetched(machine, url), len(site.requests)) == (BLOB, 3)


def test_a_url_arrives_as_it_is_now_whatever_its_etag_says(machine, site):
    site.tag, site.files["/newer"] = '"one for all"', BLOB[::-1]
    site.redirects["/latest"] = ["/blob", "/newer"]
    assert [fetched(machine, f"{site.url}/latest") for _ in range(2)] == [BLOB, BLOB[::-1]]
    site.files["/newer"] = bytes(len(BLOB))
    assert fetched(machine, f"{site.url}/latest") == bytes(len(BLOB))


def test_a_download_starts_over_if_its_redirect_has_moved(machine, site):
    site.tag, site.files["/newer"], site.mishaps = '"one for all"', BLOB[::-1], ["truncate"]
    site.redirects["/latest"] = ["/blob", "/newer"]
    assert fetched(machine, f"{site.url}/latest") == BLOB[::-1]


def test_a_checksum_in_the_url_is_checked(machine, site):
    good = machine.run(TransferInput=f"{site.url}/blob#sha256={hashlib.sha256(BLOB).hexdigest()}")
    assert tree(good.staged_in().scratch) == ["blob"]
    bad = machine.run(TransferInput=f"{site.url}/blob#sha256={'0' * 64}")
    assert (failure(bad.files.stage_in).errno, tree(bad.scratch)) == (errno.EBADMSG, [])


def test_a_stalled_download_can_be_aborted_and_leaves_no_process(machine, site):
    before = set(psutil.Process().children())
    site.mishaps = ["stall"]

    def abort_once_stalled():
        if site.requests:
            raise Aborted

    machine.attend = abort_once_stalled
    with pytest.raises(Aborted):
        machine.run(TransferInput=f"{site.url}/blob").staged_in()
    assert set(psutil.Process().children()) == before


def test_https_needs_a_trusted_certificate(machine, tmp_path, monkeypatch):
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name.from_rfc4514_string("CN=test")
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
        .add_extension(
            x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))]), False
        )
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    secret = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    make(tmp_path, pem=certificate.public_bytes(pem) + secret)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "pem")
    site = Site()
    site.socket, site.files["/a"] = context.wrap_socket(site.socket, server_side=True), b"safe"
    with site:
        url = f"{site.url.replace('http', 'https')}/a"
        assert "certificate is not trusted" in failure(machine.run(TransferInput=url).files.stage_in).cause
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "pem"))
        assert (machine.run(TransferInput=url).staged_in().scratch / "a").read_text() == "safe"


def test_output_destination_takes_the_outputs_but_not_stdout_or_fetched_inputs(machine, site):
    site.mishaps = [None, 503]
    run = machine.run(
        TransferInput=f"{site.url}/blob", OutputDestination=f"{site.url}/out/", Out="o"
    ).staged_in()
    make(run.scratch, "100% #1?")
    run.files.stage_out(True)
    assert (site.files.keys(), tree(machine.work)) == ({"/blob", "/out/100%25%20%231%3F"}, ["o"])


def test_file_urls_carry_folders_in_and_remapped_outputs_out(machine):
    make(machine.home, "shelf/set/a", "shelf/set/deep/b")
    shelf = f"file://{machine.home}/shelf"
    remaps = f"set = {shelf}/copy; log = {shelf}/log.txt"
    run = machine.run(TransferInput=f"{shelf}/set", TransferOutput="set, log", TransferOutputRemaps=remaps)
    make(run.staged_in().scratch, "log")
    run.files.stage_out(True)
    assert tree(machine.home / "shelf") == ["copy/a", "copy/deep/b", "log.txt", "set/a", "set/deep/b"]


def test_checkpoints_go_to_a_web_store_and_the_old_one_is_deleted(machine, site):
    run = machine.run(SuccessCheckpointExitCode=85, CheckpointDestination=f"{site.url}/saved").staged_in()
    for step in "12":
        make(run.scratch, state=step)
        run.files.save_checkpoint()
    site.mishaps = [403]
    make(run.scratch, state="3")
    assert failure(run.files.save_checkpoint).hold_code == 36
    assert list(site.files.values()) == [BLOB, b"2"]
    assert (run.again().staged_in().scratch / "state").read_text() == "2"


class Shelf(LocalFileSystem):
    protocol = "shelf"

    @classmethod
    def _strip_protocol(cls, path):
        return path.removeprefix("shelf://")


def test_an_installed_fsspec_store_is_advertised_and_works_both_ways(machine, monkeypatch):
    monkeypatch.setitem(known_implementations, "shelf", {"class": "transfer.test_urls.Shelf"})
    methods = ClassAd(capabilities(machine.config)).get_str("HasFileTransferPluginMethods", "").split(",")
    assert {"file", "http", "https", "tar", "zip", "shelf"} <= set(methods) and "memory" not in methods
    make(machine.home, "store/a")
    store = f"shelf://{machine.home}/store"
    run = machine.run(TransferInput=f"{store}/a", OutputDestination=f"{store}/out").staged_in()
    (run.scratch / "a").rename(run.scratch / "b")
    run.files.stage_out(True)
    assert tree(machine.home / "store") == ["a", "out/b"]
    assert failure(machine.run(TransferInput=f"{store}/absent").files.stage_in).errno == errno.ENOENT


def test_a_scheme_that_the_machine_lacks_is_named(machine):
    error = failure(machine.run(TransferInput="tape://vault/a").files.stage_in)
    assert "tape://" in error.cause and error.blame == "machine"
