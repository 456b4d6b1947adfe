window: 16000
shares:          # of the window; a part that is left out has no limit of its own
  system: 10%
  tools: 10%
  history: 40%
  tool_results: 30%
  reserve: 10%   # kept free for the answer
triggers:        # these are the defaults, but for the last
  mask_at: 70%
  compact_at: 80%
  repetition: 3
  useless_retrieval: 3
  quality_below: 0.5
