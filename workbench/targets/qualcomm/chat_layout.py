"""What Qualcomm's compiler takes for a chunk: fitted to jobs with float32 and int4 weights, with a margin."""

from workbench.targets.chat_layout import BlockForm, ChatLayout, Weights

_BYTES_PER_WEIGHT = 6
_COPIES_OF_STORED = 4


class QnnChatLayout(ChatLayout):
    job_bytes = 330 * 2**20
    unit_bytes = 4 * 2**20
    largest_binary = 2**30  # half of what one graph may hold
    block_form = BlockForm(32, 16, {"enable_block_quant_weight_optimization": "1"})

    def memory(self, weights: Weights) -> int:
        if not weights.number:
            return 0
        return self.unit_bytes + weights.number * _BYTES_PER_WEIGHT + weights.stored_bytes * _COPIES_OF_STORED

    def disk(self, weights: Weights) -> int:
        """The compiler keeps quantized weights as they are, and the others in half precision."""
        return int(1.1 * min(2 * weights.number, weights.stored_bytes))
