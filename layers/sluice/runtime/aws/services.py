"""SQS as the queue, S3 as the blob store, Secrets Manager for secrets, and signed requests to OpenSearch."""

import math
import re
import time
from base64 import b64encode
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import boto3
import msgspec
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.config import Config
from botocore.exceptions import ClientError

from sluice.errors import PayloadLost, SluiceError, UsageError
from sluice.runtime.aws.names import CLUSTER_SECRET, Names
from sluice.store.cluster import Cluster

if TYPE_CHECKING:
    from sluice.pipeline.runtime import Message

MAX_DELAY = 900
SECRET_SECONDS = 300  # How long a rotated secret may go unnoticed.


class Aws:
    """One environment's services. Each client is made when first used, which keeps cold starts short."""

    def __init__(self, names: Names, region: str | None = None) -> None:
        self.names = names
        self.session = boto3.Session(region_name=region)
        self._secrets: dict[str, tuple[float, str]] = {}

    def client(self, service: str, **config: Any) -> Any:
        return self.session.client(service, config=Config(**{"retries": {"mode": "standard"}, **config}))

    @cached_property
    def sqs(self) -> Any:
        return self.client("sqs")

    @cached_property
    def s3(self) -> Any:
        return self.client("s3")

    @cached_property
    def _secrets_manager(self) -> Any:
        return self.client("secretsmanager")

    def secret(self, name: str) -> str:
        expires, value = self._secrets.get(name, (0, ""))
        if time.monotonic() > expires or not value:
            secret_id = self.names.secret(name)
            try:
                value = self._secrets_manager.get_secret_value(SecretId=secret_id).get("SecretString", "").strip("\r\n")
            except ClientError as error:
                if error_code(error) not in ("ResourceNotFoundException", "AccessDeniedException"):
                    raise
                value = ""
            if not value:
                raise UsageError(f"the secret {secret_id} cannot be read: store it as plain text in Secrets Manager")
            self._secrets[name] = time.monotonic() + SECRET_SECONDS, value
        return value

    def cluster(self, url: str, prefix: str, *, signs_requests: bool) -> Cluster:
        return Cluster(url, prefix, sign=self._sign_v4 if signs_requests else self._sign_with_password)

    def _sign_v4(self, method: str, url: str, body: bytes | None) -> dict[str, str]:
        request = AWSRequest(method, url, data=body)
        credentials = self.session.get_credentials().get_frozen_credentials()
        # The domain's region, which for an existing one may not be ours.
        region = re.search(r"\.([a-z]+(?:-[a-z]+)+-\d+)\.(?:es|aos)\.", url)
        SigV4Auth(credentials, "es", region[1] if region else self.session.region_name).add_auth(request)
        return dict(request.headers)

    def _sign_with_password(self, _method: str, _url: str, _body: bytes | None) -> dict[str, str]:
        return {"Authorization": "Basic " + b64encode(self.secret(CLUSTER_SECRET).encode()).decode()}


def error_code(error: Any) -> str:
    return str(error.response.get("Error", {}).get("Code"))


class SqsQueue:
    def __init__(self, aws: Aws, index_queue_url: str) -> None:
        self._aws = aws
        self._base_url = index_queue_url.rpartition("/")[0]

    def url(self, name: str) -> str:
        return f"{self._base_url}/{name}"

    def url_for(self, message: "Message") -> str:
        names = self._aws.names
        return self.url(names.crawl(message.source) if message.lane == "crawl" else names.of(message.lane))

    def send(self, messages: "Sequence[Message]") -> None:
        entries = defaultdict(list)
        for number, message in enumerate(messages):
            entry = {
                "Id": str(number),
                "MessageBody": msgspec.json.encode(message).decode(),
                "DelaySeconds": min(MAX_DELAY, max(0, math.ceil(message.due - time.time()))),
            }
            if message.lane != "crawl":  # Makes a shared queue fair: a small source need not wait for a large.
                entry["MessageGroupId"] = message.source
            entries[self.url_for(message)].append(entry)
        for url, waiting in entries.items():
            for start in range(0, len(waiting), 10):
                reply = self._aws.sqs.send_message_batch(QueueUrl=url, Entries=waiting[start : start + 10])
                if failed := reply.get("Failed"):  # It answers 200 even so.
                    raise SluiceError(f"SQS refused {len(failed)} messages: {failed[0].get('Message')}")


class S3Blobs:
    def __init__(self, aws: Aws, bucket: str) -> None:
        self._aws = aws
        self._bucket = bucket

    def put(self, key: str, data: bytes) -> None:
        self._aws.s3.put_object(Bucket=self._bucket, Key=key, Body=data)

    def get(self, key: str) -> bytes:
        try:
            return bytes(self._aws.s3.get_object(Bucket=self._bucket, Key=key)["Body"].read())
        except ClientError as error:
            if error_code(error) == "NoSuchKey":
                raise PayloadLost("a batch of documents expired in S3 before it was indexed") from None
            raise

    def release(self, key: str) -> None:
        """The bucket's lifecycle rule removes it, at no cost in calls."""
