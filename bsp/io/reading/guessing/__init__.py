"""From a sample to a separator, a header and a layout. Where the sample allows two readings, it is refused."""
