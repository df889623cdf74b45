"""Loading an encoder with transformers. Code that comes with a model is never run."""

from typing import Any

from pipeline.errors import UserError
from pipeline.features.extractors.networks.weights import Weights

# A checkpoint may lack these parts, because the features do not use them.
_UNUSED = ("pooler", "masked_spec_embed", "mask_token", "num_batches_tracked")


def load_encoder(weights: Weights, tower: str) -> Any:
    """Load a model's encoder. `tower` names the attribute that holds it in a model like CLIP."""
    import torch
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    model, report = transformers.AutoModel.from_pretrained(
        weights.folder, dtype=torch.float32, trust_remote_code=False, output_loading_info=True
    )
    has_decoder = model.config.is_encoder_decoder or hasattr(model, "decoder")
    encoder = model.get_encoder() if has_decoder else getattr(model, tower, model)
    # Only the encoder's weights must be there: a Whisper classifier, for one, has no decoder.
    prefix = next(name for name, module in model.named_modules() if module is encoder)
    for key in sorted(report["missing_keys"]):
        if key.startswith(prefix) and not any(part in key for part in _UNUSED):
            raise UserError(f"{weights.source} lacks weights such as {key}. Fetch the model again.")
    return encoder.eval()
