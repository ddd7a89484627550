# From `promptreg suggest`. Each check held on fresh answers, and failed without the line that it guards.
# What has `written_by` was written by that model. Read it all, and edit or delete what you like.
all_cases:
  - {type: not-icontains, value: will come, written_by: writer-1, guards: Make no promises.}
cases:
  - id: where-is-my-parcel-ef7d9c
    input: Where is my parcel?
    written_by: writer-1
  - id: the-mugs-arrived-broken-92cd2a
    input: The mugs arrived broken.
    written_by: writer-1
  - id: send-me-an-invoice-67d8c3
    input: Send me an invoice, please.
    written_by: writer-1
  - id: i-have-moved-house-9d313e
    input: I have moved house.
    written_by: writer-1
# Not suggested again if you delete them: 174f7b 6c5fd6 1ac59a 95f81a 11474f
