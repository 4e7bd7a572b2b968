"""ECFNet (Li, Ding, Wang, Tang and Li): sharpen a frozen model by showing it the edges."""

STAGES = (
    "edges",
    "highlighted",
    "edges_pass",
    "highlighted_pass",
    "guided",
    "initial",
    "fused",
    "final",
)
