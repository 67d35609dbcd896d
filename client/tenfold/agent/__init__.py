"""`tenfold agent`: runs a command for each trial of an ask/tell study."""
