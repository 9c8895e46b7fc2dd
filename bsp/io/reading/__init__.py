"""Graph files to batches. The driver plans from a sample; each peer then reads its share.

planning    files and options -> a `FileSource`
guessing/   a sample -> a separator, a header and a layout, or a refusal
text/       byte ranges -> rows of cells, by the compiled tokenizer
layouts/    rows of cells -> batches, a class for each format
cells       what an id or a weight must be, whatever it was read from
"""
