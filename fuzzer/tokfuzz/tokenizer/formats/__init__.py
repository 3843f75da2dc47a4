"""One module for each file format, which defines its `FORMAT`, and the parts that the formats share."""
