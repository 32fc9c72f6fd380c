# venire vote examples/reviews.csv -q "Would the writer buy again?" -c examples/council.yaml -o verdicts.csv
name: two-models-three-seats
members:
  - id: local:ibm-granite/granite-4.0-350m
  - id: local:ibm-granite/granite-4.0-350m
    name: granite-sceptic
    lens: Watch for sarcasm and faint praise.
  - id: local:HuggingFaceTB/SmolLM2-360M-Instruct
