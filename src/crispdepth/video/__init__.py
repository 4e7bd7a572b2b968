"""Depth for video, which does not flicker."""

from crispdepth.video.depth_clips import read_depth_clip
from crispdepth.video.live import live_depth
from crispdepth.video.lookahead import steadied
from crispdepth.video.steady import Steadier

__all__ = ["Steadier", "live_depth", "read_depth_clip", "steadied"]
