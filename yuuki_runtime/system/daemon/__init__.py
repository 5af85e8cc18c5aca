"""Finding, starting and greeting the daemon. What `yuuki connect` needs of this imports almost nothing."""
