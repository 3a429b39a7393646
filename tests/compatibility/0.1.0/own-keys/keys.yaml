# This device's own keys. They never need to leave it.
version: 1
nodeKey: "nbDWpJ/mUFQdy252OpZSCYNLgh7oE1+sUZM/8Z2D5Hs="
tlsKey: |
  -----BEGIN PRIVATE KEY-----
  MIGHAgEAMBMGByqGSM49AgEGCCqGSM49AwEHBG0wawIBAQQg5xJh21qf6h2GLArc
  XpxepaNY28fO1XqsIsBmqzr6gyahRANCAAQd+4NhM2zW1BxGn0dZoBT+w63rpYs5
  BlcI829B0gNny8NBBeRaOdZCGK/D/9T5EvEoc27/PQJDFR4cipMS/5ev
  -----END PRIVATE KEY-----
