# The variables that stop outside calls, for `venire serve` and the Helm chart alike.
RAY_USAGE_STATS_ENABLED: "0"
RAY_USAGE_STATS_REPORT_URL: "http://127.0.0.1:9/"
VLLM_NO_USAGE_STATS: "1"
VLLM_HOST_IP: "127.0.0.1"
DO_NOT_TRACK: "1"
HF_HUB_DISABLE_TELEMETRY: "1"
HF_HUB_OFFLINE: "1"
