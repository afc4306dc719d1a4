"""The LSTM layer that every architecture reads words with."""

from typing import Any

from vqa_tf.core.tensorflow_setup import HAS_GPU, keras, tf
from vqa_tf.layers.dropout import Dropout
from vqa_tf.layers.trie_lstm import build_trie, lstm_step, trie_lstm

Run = tuple[tf.Tensor, list[tf.Tensor]]  # the top layer's outputs, and each layer's last cell and hidden state


class PrefixLSTM(keras.layers.Layer):
    """Stacked LSTMs over sequences given as rows of a table. Each shared prefix is computed once.

    Stock `keras.layers.LSTM`s hold the weights, and do the work on a GPU or without `share_prefixes`.
    If the batch size is fixed at one, as in a TFLite export, a plain loop runs over the sequence's true length.

    Args:
        units: The size of each layer's state.
        layers: The number of stacked layers.
        dropout: The dropout rate between layers.
        share_prefixes: Whether to merge the sequences into a trie on a CPU.

    Call arguments:
        table: (rows, width), the input vectors.
        rows: (sequences, steps), int32 positions in `table`, with -1 as padding on the right.
        state: optionally (sequences, 2 * layers * units), the state to start from.

    Returns:
        outputs: (sequences, steps, units), zero in the padding.
        state: (sequences, 2 * layers * units), each layer's last cell and then its last hidden state.

    Example:
        words, rows = DistinctWords()(tokens)
        outputs, state = PrefixLSTM(256)(embedding(words), rows)
    """

    def __init__(
        self, units: int, layers: int = 1, dropout: float = 0.0, share_prefixes: bool = True, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.units, self.layers, self.dropout, self.share_prefixes = units, layers, dropout, share_prefixes
        self.between = Dropout(dropout)
        self.lstms = [
            keras.layers.LSTM(
                units,
                recurrent_initializer="glorot_uniform",
                return_sequences=True,
                return_state=True,
                name=f"lstm_{depth}",
            )
            for depth in range(layers)
        ]
        for lstm in self.lstms:
            lstm.supports_masking = True  # Keras 3.16 honours an LSTM's mask, but warns that it does not

    def get_config(self) -> dict[str, Any]:
        names = ("units", "layers", "dropout", "share_prefixes")
        return super().get_config() | {name: getattr(self, name) for name in names}

    def build(self, table_shape: tuple[int, ...]) -> None:
        for depth, lstm in enumerate(self.lstms):
            lstm.build((None, None, self.units if depth else table_shape[-1]))

    def compute_output_spec(self, table: Any, rows: Any, state: Any = None, training: bool = False) -> Any:
        state_shape = (rows.shape[0], 2 * self.layers * self.units)
        return keras.KerasTensor((*rows.shape, self.units)), keras.KerasTensor(state_shape)

    def call(
        self, table: tf.Tensor, rows: tf.Tensor, state: tf.Tensor | None = None, training: bool = False
    ) -> tuple[tf.Tensor, tf.Tensor]:
        starts = None if state is None else tf.split(state, 2 * self.layers, axis=1)
        if rows.shape[0] == 1 and starts is None and not training:
            outputs, states = self._run_one_sequence(table, rows[0])
        elif self.share_prefixes and not HAS_GPU:
            outputs, states = self._run_trie(table, rows, starts, training)
        else:
            outputs, states = self._run_keras(table, rows, starts, training)
        return outputs * tf.cast(rows >= 0, outputs.dtype)[..., None], tf.concat(states, axis=1)

    def _run_keras(self, table: tf.Tensor, rows: tf.Tensor, starts: list[tf.Tensor] | None, training: bool) -> Run:
        x, states = tf.gather(table, tf.maximum(rows, 0)), []
        for depth, lstm in enumerate(self.lstms):
            start = None if starts is None else [starts[2 * depth + 1], starts[2 * depth]]
            x = self.between(x, training=training) if depth else x
            x, hidden, cell = lstm(x, initial_state=start, mask=rows >= 0)
            states += [cell, hidden]
        return x, states

    def _run_trie(self, table: tf.Tensor, rows: tf.Tensor, starts: list[tf.Tensor] | None, training: bool) -> Run:
        if starts is None:
            root_of, starts = tf.zeros_like(rows[:, 0]), [tf.zeros((1, self.units))] * (2 * self.layers)
        else:
            root_of = tf.range(tf.shape(rows)[0])
        roots = tf.shape(starts[0])[0]
        trie = build_trie(rows, root_of, roots)
        lengths = tf.reduce_sum(tf.cast(rows >= 0, tf.int32), axis=1)
        last, states = tf.gather(trie.node_at, lengths, batch_dims=1), []
        x = table
        for depth, lstm in enumerate(self.lstms):
            if depth:  # each node now has its own input: the output of the layer below
                x = self.between(x[roots:], training=training)
                trie = trie._replace(input_row=tf.range(tf.shape(x)[0]))
            inputs = tf.nn.bias_add(x @ lstm.cell.kernel.value, lstm.cell.bias.value)
            kernel = tf.convert_to_tensor(lstm.cell.recurrent_kernel.value)
            x, cells = trie_lstm(trie, inputs, kernel, starts[2 * depth + 1], starts[2 * depth], training)
            states += [tf.gather(cells, last), tf.gather(x, last)]
        return tf.gather(x, trie.node_at[:, 1:]), states

    def _run_one_sequence(self, table: tf.Tensor, rows: tf.Tensor) -> Run:
        length = tf.reduce_sum(tf.cast(rows >= 0, tf.int32))
        x, states = tf.gather(table, tf.maximum(rows, 0)), []
        for lstm in self.lstms:
            x, cell, hidden = self._loop(lstm.cell, x, length)
            states += [cell, hidden]
        return x[None], states

    def _loop(self, weights: keras.layers.LSTMCell, x: tf.Tensor, length: tf.Tensor) -> list[tf.Tensor]:
        """Run one layer over one sequence. All shapes are fixed, so that it converts to TFLite's built-in ops."""
        steps = x.shape[0]
        inputs = tf.nn.bias_add(x @ weights.kernel.value, weights.bias.value)

        def advance(step: tf.Tensor, outputs: tf.Tensor, cell: tf.Tensor, hidden: tf.Tensor) -> tuple:
            preactivation = tf.gather(inputs, [step]) + hidden @ weights.recurrent_kernel.value
            hidden, cell, _ = lstm_step(preactivation, cell)
            return step + 1, outputs + tf.one_hot(step, steps)[:, None] * hidden, cell, hidden

        # The first step's state is zero, so it needs no product.
        hidden, cell, _ = lstm_step(inputs[:1], tf.zeros((1, self.units)))
        outputs = tf.pad(hidden, [[0, steps - 1], [0, 0]])
        return list(tf.while_loop(lambda step, *_: step < length, advance, (1, outputs, cell, hidden)))[1:]
