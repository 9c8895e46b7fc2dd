"""The driver parses a document once, as a stream, into `Contents`. `DocumentSource` hands those to the peers."""
