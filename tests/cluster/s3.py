"""The tests' S3 client, which has to run inside the network: python s3.py create | copy SOURCE TARGET"""

import os
import sys

from pyarrow import fs

action, *paths = sys.argv[1:]
if action == "create":
    patient = fs.AwsStandardS3RetryStrategy(max_attempts=10)  # the server may still be starting
    endpoint = os.environ["AWS_ENDPOINT_URL"]
    fs.S3FileSystem(endpoint_override=endpoint, allow_bucket_creation=True, retry_strategy=patient).create_dir("bucket")
else:
    fs.copy_files(*paths)
