import hashlib
import os
import socket
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest

from netsim.learning.data.sources.named import PUBLISHED
from tests.learning.data.helpers import random_images, write_images

# huggingface_hub reads its address and cache folder at import, so it needs a process of its own.
CLIENT = """
import sys
from netsim.errors import InputError
from netsim.learning.data import DataSettings, prepare
from netsim.learning.data.sources import named

named.SYSTEM_FOLDER = "none"
for name in sys.argv[1:]:
    try:
        data = prepare(DataSettings(source=name), 2, 0)
        print(name, len(data.train), len(data.test), data.classes)
    except InputError as error:
        print(error)
"""
REPOSITORIES = {
    "cifar10": ("uoft-cs/cifar10", "plain_text", ["train", "test"], "label"),
    "mnist": ("ylecun/mnist", "mnist", ["train", "test"], "label"),
    "fashion-mnist": (
        "zalando-datasets/fashion_mnist",
        "fashion_mnist",
        ["train", "test"],
        "label",
    ),
    "femnist": ("flwrlabs/femnist", "data", ["train"], "character"),
}


class StandInHub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        content = self.server.files.get(self.path)
        self.send_response(404 if content is None else 200)
        self.send_header("Content-Length", str(len(content or b"")))
        if content:
            self.send_header("ETag", f'"{hashlib.sha256(content).hexdigest()}"')
            self.send_header("X-Repo-Commit", self.path.split("/")[5])
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        self.wfile.write(self.server.files.get(self.path, b""))

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), StandInHub) as server:
        server.files = {}
        for name, (repository, folder, splits, label) in REPOSITORIES.items():
            for split, count in zip(splits, (20, 6), strict=False):
                file = tmp_path / "served.parquet"
                write_images(file, random_images(count, 4, 4), **{label: np.arange(count) % 2})
                root = f"/datasets/{repository}/resolve/{PUBLISHED[name].revision}"
                server.files[f"{root}/{folder}/{split}-00000-of-00001.parquet"] = file.read_bytes()
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def client(hub, folder, *names, **environment):
    kept = {k: v for k, v in os.environ.items() if not k.startswith(("HF_", "HUGGING"))}
    environment = {
        **kept,
        "HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}",
        "HF_HOME": str(folder / "cache"),
        "HF_HUB_DISABLE_TELEMETRY": "1",
        "NETSIM_DATA": str(folder / "data"),
        "no_proxy": "127.0.0.1",
        **environment,
    }
    command = [sys.executable, "-c", CLIENT, *names]
    return subprocess.check_output(command, env=environment, text=True, timeout=120).splitlines()


@pytest.mark.slow
def test_each_name_is_downloaded_once_and_then_read_from_the_cache(hub, tmp_path):
    expected = ["cifar10 20 6 2", "mnist 20 6 2", "fashion-mnist 20 6 2", "femnist 16 4 2"]
    assert client(hub, tmp_path, *REPOSITORIES) == expected
    hub.files.clear()
    assert client(hub, tmp_path, *REPOSITORIES) == expected


@pytest.mark.slow
def test_a_cache_that_cannot_be_written_stops_no_download(hub, tmp_path):
    (file := tmp_path / "file").touch()
    assert client(hub, tmp_path, "mnist", HF_HUB_CACHE=str(file / "hub")) == ["mnist 20 6 2"]


@pytest.mark.slow
def test_offline_the_error_says_which_files_to_put_where_and_that_works(hub, tmp_path):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        (error,) = client(hub, tmp_path, "cifar10", HF_ENDPOINT=address)
    files = [f"plain_text/{split}-00000-of-00001.parquet" for split in ("train", "test")]
    folder = tmp_path / "data" / "cifar10"
    assert all(part in error for part in (*files, "uoft-cs/cifar10", str(folder)))
    for file in files:
        write_images(folder / file, random_images(8, 4, 4), label=np.arange(8) % 4)
    assert client(hub, tmp_path, "cifar10", HF_HUB_OFFLINE="1") == ["cifar10 8 8 4"]
