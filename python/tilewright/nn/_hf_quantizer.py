"""The part of `from_pretrained` that converts the layers which a configuration names."""

from typing import Any

from transformers.quantizers.auto import register_quantization_config, register_quantizer
from transformers.quantizers.base import HfQuantizer
from transformers.utils.quantization_config import QuantizationConfigMixin

from tilewright.nn._convert import convert
from tilewright.nn._pretrained import METHOD, name_in_base_model


@register_quantization_config(METHOD)
class TilewrightConfig(QuantizationConfigMixin):
    def __init__(self, layers: list[str], quant_method: Any = METHOD) -> None:
        self.layers, self.quant_method = layers, quant_method


@register_quantizer(METHOD)
class TilewrightQuantizer(HfQuantizer):
    def __init__(self, quantization_config: TilewrightConfig, **options: Any) -> None:
        # The files hold floats, so they are loaded and cast as a float model's are.
        super().__init__(quantization_config, **options | {"pre_quantized": False})
        self.layers = set(quantization_config.layers)

    def postprocess_model(self, model: Any, **options: Any) -> Any:
        """Leaves the model as `quantize_` does. Marked as quantised, it would refuse `half()`."""
        del model.hf_quantizer, model.quantization_method, model.is_quantized
        del model.config.quantization_config
        return convert(
            model,
            lambda _, name: name_in_base_model(model, name) in self.layers,
            "it was saved in floats",
        )

    def is_serializable(self) -> bool:
        return True

    @property
    def is_trainable(self) -> bool:
        return False
