format: 1
extends: triton_indexer
description: An indexer whose search counts by atomics in shared memory, as serving engines' do
validated_dtypes: []

select:
  passes: 2
  counting: {value: 8, source: assumed}
  listing: {value: 8, source: assumed}
  reductions: 0
