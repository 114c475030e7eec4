from hf_tiktoken.vocab.spec import UNASSIGNED as UNASSIGNED
