"""The three depth decoders that the method plugs into (section 4.4.3), and our own."""

from crispdepth.sharpedge.decoders.base import Decoder
from crispdepth.sharpedge.decoders.bins import BinsDecoder
from crispdepth.sharpedge.decoders.crf import CrfDecoder, HybridDecoder
from crispdepth.sharpedge.decoders.trap import TrapDecoder

DECODERS: dict[str, type[Decoder]] = {
    "hybrid": HybridDecoder,
    "crf": CrfDecoder,
    "trap": TrapDecoder,
    "bins": BinsDecoder,
}
