"""`portero try`: a throw-away site, and a page that is a telephone."""
