"""All that depends on the bytes of the wheel pjsua2-python 2.15.1. No other build is touched.

The wheel lacks G.729, was compiled with assertions, and has published flaws. These modules make up
for that through pjproject's C interface.
"""

import pjsua2 as pj

IS_WHEEL = getattr(pj, "__version__", "") == "2.15.1.post1"
