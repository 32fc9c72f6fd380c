"""What a code review does outside its protocol: the snapshot, its pieces, the tests, and SARIF."""
