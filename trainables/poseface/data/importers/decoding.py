"""A photo's file to its pixels, whatever its format."""

import io
import warnings

import numpy as np
import PIL.Image
from PIL import ImageOps

from poseface.data.face import Image
from poseface.data.importers.dataset import UnreadableError

MOST_PIXELS = 150_000_000
LONGEST_SIDE_PX = 32_000
_FORMATS = ("JPEG", "PNG", "BMP", "PPM", "WEBP", "TIFF", "GIF", "AVIF")
_BEHIND_TRANSPARENCY = (128, 128, 128, 255)

# MOST_PIXELS is the limit here.
warnings.filterwarnings("ignore", category=PIL.Image.DecompressionBombWarning)


def decode_photo(data: bytes) -> Image:
    """The photo as 8-bit RGB, turned upright by its EXIF tag."""
    try:
        photo = PIL.Image.open(io.BytesIO(data), formats=_FORMATS)
        if photo.width * photo.height > MOST_PIXELS or max(photo.size) > LONGEST_SIDE_PX:
            raise PIL.Image.DecompressionBombError
        ImageOps.exif_transpose(photo, in_place=True)
        return np.asarray(_to_rgb(photo))
    except PIL.Image.DecompressionBombError:
        raise UnreadableError(
            f"it is over the limit of {MOST_PIXELS:,} pixels, or of {LONGEST_SIDE_PX:,} a side"
        ) from None
    except PIL.UnidentifiedImageError:
        raise UnreadableError("it is not an image in a known format") from None
    except MemoryError:
        raise
    except Exception as error:  # Pillow's decoders share no narrower base.
        raise UnreadableError(f"it is damaged ({error})") from None


def _to_rgb(photo: PIL.Image.Image) -> PIL.Image.Image:
    if photo.mode.startswith("I"):  # Pillow would clip 16-bit grey, not scale it.
        photo = PIL.Image.fromarray((np.asarray(photo) >> 8).astype(np.uint8))
    if photo.has_transparency_data:
        behind = PIL.Image.new("RGBA", photo.size, _BEHIND_TRANSPARENCY)
        photo = PIL.Image.alpha_composite(behind, photo.convert("RGBA"))
    return photo if photo.mode == "RGB" else photo.convert("RGB")
