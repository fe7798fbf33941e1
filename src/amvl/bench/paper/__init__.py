"""`amvl bench paper`: the experiment of the AMV-L paper (arXiv 2603.04443), on the real engine."""
