name: default
jury:
  - {id: "local:HuggingFaceTB/SmolLM2-360M-Instruct", lab: Hugging Face}
  - {id: "local:ibm-granite/granite-4.0-350m", lab: IBM}
  - {id: "local:allenai/OLMo-2-0425-1B-Instruct", lab: Ai2}
members:
  - {id: "local:HuggingFaceTB/SmolLM2-135M-Instruct", lab: Hugging Face}
  - {id: "local:HuggingFaceTB/SmolLM2-360M-Instruct", lab: Hugging Face}
  - {id: "local:ibm-granite/granite-4.0-350m", lab: IBM}
chairman: {id: "local:allenai/OLMo-2-0425-1B-Instruct", lab: Ai2}
reader: "local:allenai/OLMo-2-0425-1B-Instruct"
