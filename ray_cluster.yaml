# A Ray cluster for bsp on AWS. Make its two IAM roles once, as docs/cluster.md shows. Then, from this folder:
#
#   ray up ray_cluster.yaml
#   ray dashboard ray_cluster.yaml     # a tunnel over SSH to the job server; leave it running
#   export RAY_API_SERVER_ADDRESS=http://127.0.0.1:8265
#   ray job submit --working-dir . -- python -m bsp pagerank s3://bucket/links -o s3://bucket/ranks
#   ray down ray_cluster.yaml
#
# The launcher's security group admits SSH and the nodes' own traffic, and nothing here adds to it.
cluster_name: bsp
max_workers: 16
idle_timeout_minutes: 5

provider:
  type: aws
  region: us-west-2
  cache_stopped_nodes: false

auth:
  ssh_user: ubuntu

head_node_type: head
available_node_types:
  head:
    # A run survives the loss of any node but this one, so no peer competes here with the driver for memory.
    resources: {CPU: 0}
    node_config:
      InstanceType: m6i.xlarge
      # The current Ubuntu 24.04 in any region. Ray's default image is too old for PyArrow's wheels.
      ImageId: &image resolve:ssm:/aws/service/canonical/ubuntu/server/24.04/stable/current/amd64/hvm/ebs-gp3/ami-id
      IamInstanceProfile: {Name: bsp-head}
      BlockDeviceMappings: &disk
        - {DeviceName: /dev/sda1, Ebs: {VolumeSize: 256}}
  worker:
    min_workers: 2
    max_workers: 16
    resources: {}
    node_config:
      InstanceType: r6i.2xlarge
      ImageId: *image
      BlockDeviceMappings: *disk
      IamInstanceProfile: {Name: bsp-worker} # peers read and write S3 themselves

# Only the dependencies are installed. bsp itself comes with each job, so a change to it needs no new cluster.
file_mounts:
  ~/bsp/pyproject.toml: ./pyproject.toml

setup_commands:
  - test -d ~/venv || (cloud-init status --wait; sudo apt-get update && sudo apt-get install -y python3-venv && python3 -m venv ~/venv)
  # Ray's exact version is named, because a worker that starts later must match its head.
  - ~/venv/bin/pip install uv && ~/venv/bin/uv pip install --python ~/venv -r ~/bsp/pyproject.toml --extra cluster ray==2.61.0 boto3
  - grep -q venv/bin ~/.bashrc || echo 'export PATH=~/venv/bin:$PATH' >> ~/.bashrc
head_setup_commands: []
worker_setup_commands: []

head_start_ray_commands:
  - ray stop
  - >-
    ulimit -n 65536; ray start --head --port=6379 --dashboard-host=127.0.0.1 --disable-usage-stats
    --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - ulimit -n 65536; ray start --address=$RAY_HEAD_IP:6379
