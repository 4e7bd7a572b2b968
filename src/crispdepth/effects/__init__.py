"""What people make with depth: mattes, lens blur, point clouds and 3D photos."""

from crispdepth.effects.bokeh import bokeh
from crispdepth.effects.cloud import point_cloud
from crispdepth.effects.matting import coverage, cut_out, matte
from crispdepth.effects.parallax import parallax_frames, stereo_pair

__all__ = ["bokeh", "coverage", "cut_out", "matte", "parallax_frames", "point_cloud", "stereo_pair"]
