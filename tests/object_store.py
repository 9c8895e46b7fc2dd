"""An S3 server on loopback, whose requests a test can deny or act upon."""

import contextlib
import logging
import threading

from moto.moto_server.werkzeug_app import DomainDispatcherApplication, create_backend_app
from pyarrow import fs
from werkzeug import Request, Response
from werkzeug.serving import make_server

DENIED = "<Error><Code>AccessDenied</Code><Message>Access Denied</Message></Error>"


class ObjectStore:
    def __init__(self, bucket):
        self.bucket, self.denies = bucket, lambda request: False
        self._moto = DomainDispatcherApplication(create_backend_app)
        self._server = make_server("127.0.0.1", 0, self._answer, threaded=True)
        self._options = f"endpoint_override=127.0.0.1:{self._server.port}&scheme=http&region=us-east-1"

    def uri(self, path):
        return f"s3://key:secret@{self.bucket}/{path}?{self._options}"

    @contextlib.contextmanager
    def serving(self):
        logging.getLogger("werkzeug").setLevel(logging.ERROR)
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()
        self.filesystem, _ = fs.FileSystem.from_uri(f"{self.uri('')}&allow_bucket_creation=true")
        self.filesystem.create_dir(self.bucket)
        yield self
        self._server.shutdown()

    def names(self, folder):
        entries = self.filesystem.get_file_info(fs.FileSelector(f"{self.bucket}/{folder}"))
        return sorted(entry.base_name for entry in entries)

    def _answer(self, environment, respond):
        denied = self.denies(Request(environment))
        return (Response(DENIED, 403) if denied else self._moto)(environment, respond)


def is_copy_to(request, ending):
    return "x-amz-copy-source" in request.headers and request.path.endswith(ending)
