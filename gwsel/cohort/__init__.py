"""From inputs to the analysed samples and variants."""
