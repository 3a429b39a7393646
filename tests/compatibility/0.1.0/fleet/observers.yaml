# Who has which of the read-only identities _observer-N.
version: 1
seats:
  ann: 1
