"""Typed settings. The docstrings of the sections and fields are their entries in docs/settings.md."""

from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, PositiveInt, ValidationInfo, field_validator, model_validator

from jarua.schemas.types import EngineName, TokenLevel

EngineSetting = Literal["auto", EngineName]


class Section(BaseModel):
    """An immutable group of settings that rejects unknown keys."""

    model_config = ConfigDict(frozen=True, extra="forbid", use_attribute_docstrings=True)


class TextSettings(Section):
    """Tokenization of text attributes into bags of tokens (JARUA eq. 1-6)."""

    levels: dict[str, TokenLevel] = {}
    """Explicit token levels by attribute, such as `{name: subword}`. Eq. 4 determines the others."""
    word_threshold: float = Field(0.8, ge=0, le=1)
    """An attribute is word-level if more than this fraction of its tokens are words (beta in eq. 2)."""
    sample: int = Field(1000, ge=1)
    """The number of users whose values are sampled to determine an attribute's level (S in eq. 3)."""
    min_qgram_count: int = Field(5, ge=1)
    """The minimum co-occurrence count at which adjacent characters merge into a q-gram."""
    min_word_profiles: int = Field(10, ge=1)
    """The minimum number of profiles that must contain a word for it to be kept."""
    max_word_share: float = Field(0.5, gt=0, le=1)
    """A word is dropped if more than this fraction of profiles contain it."""


class PathSettings(Section):
    """Meta-paths from users to posts, places and other typed nodes."""

    meta_paths: list[str] | None = None
    """Sequences of node types that start at a user, such as `user-post-location`. If unset, they are derived from the
    links."""
    max_nodes: int = Field(200, ge=1)
    """The maximum number of nodes per user at each step of a meta-path. A seeded sample selects them."""
    max_fan_out: int = Field(50, ge=1)
    """The maximum number of nodes of one type that a meta-path reaches from one node, such as a popular place."""


class JaruaSettings(Section):
    """The JARUA encoder. Defaults follow the paper's Section 5.2.3."""

    attributes: Literal["granular", "tfidf", "none"] = "granular"
    """The attribute encoding: the paper's two bags through MLPs (`granular`), TF-IDF (JARUA-t), or none."""
    structure: bool = True
    """Whether the graph attention network is used."""
    dimensions: int = Field(100, ge=2)
    """The dimension of each attribute embedding and each attention layer (D)."""
    heads: int = Field(2, ge=1)
    """Attention heads (Z)."""
    layers: int = Field(3, ge=1)
    """Attention layers (l)."""
    dropout: float = Field(0.3, ge=0, lt=1)
    """The fraction of output features dropped in training."""
    balance: bool = True
    """With `mutual` and the margin loss: whether each attribute block and the structure are trained separately, and
    then weighted on the held-out anchors. If false, they are trained and scored jointly, as in eq. 14-16."""


class MguilSettings(Section):
    """The MGUIL encoder. Defaults follow the paper's Section 4.3."""

    word_dimensions: int = Field(100, ge=2)
    """The dimension of the Word2Vec vectors that initialize the nodes (f)."""
    path_dimensions: int = Field(256, ge=2)
    """The dimension of the meta-path fusion vector (f')."""
    dimensions: int = Field(128, ge=2)
    """The dimension of the global fusion vector (f'')."""
    heads: int = Field(3, ge=1)
    """Attention heads in the first layer (K)."""
    path_weight: float = Field(0.6, ge=0, le=1)
    """The first layer's weight in the distance (w). The second layer's weight is 1 - w."""


class TrainingSettings(Section):
    """Encoder training."""

    loss: Literal["contrastive", "margin"] = "contrastive"
    """The papers' margin loss on random negatives, or a contrastive loss, which emphasizes hard negatives."""
    margin: float = Field(3.0, gt=0)
    """The margin by which a negative's distance must exceed the positive's (gamma in eq. 16)."""
    learning_rate: float = Field(0.005, gt=0)
    """Adam's step size."""
    max_epochs: int = Field(30, ge=1)
    """The maximum number of epochs each time the encoder is trained."""
    check_every: int = Field(5, ge=1)
    """The number of epochs between evaluations on the held-out anchors."""
    patience: int = Field(1, ge=1)
    """Training stops early after this many consecutive evaluations without a better held-out score."""
    warm_start: bool = True
    """Whether a round starts from the previous round's weights. The papers reinitialize them."""
    device: str = "auto"
    """A torch device, such as `cpu` or `cuda:1`. `auto` uses every CUDA device that the torch build supports, or else
    the CPU. It applies only to the train stage."""
    devices: list[str] = []
    """Devices for data-parallel training instead of `device`, one process each, such as `["cuda:0", "cuda:2"]`."""
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    """The floating-point type of the dense layers in training. `auto` is bfloat16 on CUDA devices that support it."""
    sampling: Literal["auto", "always", "never"] = "auto"
    """Whether a step uses only a sampled neighbourhood of its batch. `auto` samples if the full graph does not fit in
    memory."""
    fan_out: list[PositiveInt] = Field([100, 25, 1], min_length=1)
    """With sampling: the maximum number of neighbours of a user in the batch, of a user one hop away, and so on. The
    last value applies to all further hops."""


class BootstrapSettings(Section):
    """Self-training: how predicted pairs feed the next round."""

    method: Literal["matcher", "mutual"] = "matcher"
    """`matcher` combines all features and outputs probabilities; `mutual` is JARUA's Algorithm 1."""
    max_rounds: int = Field(3, ge=1)
    """The maximum number of rounds of extend, train and match. A run stops early once its pairs converge."""
    iterate: bool = True
    """With `mutual`: whether predicted pairs are added to the training pairs."""
    min_cosine: float = Field(0.8, ge=-1, le=1)
    """With `mutual`: the minimum cosine similarity of mutual nearest neighbours (tau in Algorithm 1)."""
    held_out: float = Field(0.2, gt=0, lt=1)
    """With `mutual`: the fraction of anchors held out for early stopping. The last round trains on them too."""


class MatcherSettings(Section):
    """The learned matcher."""

    budget: int = Field(8000, ge=1)
    """The total user count, over all networks, up to which the matcher uses its full per-user limits. Above it the
    limits shrink, to a minimum at 16 times this count. Raise it to trade time and memory for accuracy."""
    folds: int = Field(3, ge=2, le=10)
    """The number of folds of the anchors. Each fold is held out from one copy of the bootstrap."""
    max_passes: int = Field(30, ge=1)
    """The maximum number of passes of feature computation, tree fitting and assignment in one round. A round stops
    early once a pass brings no improvement."""
    min_encoder_share: float = Field(0.05, ge=0, le=1)
    """The minimum fraction of the trees' gain that the encoder must contribute for another round to run, as another
    round improves only the encoder."""
    text_model: str | None = None
    """A sentence-transformers model (name or directory) that compares text across languages. Needs the extra
    `multilingual`: `uv pip install '.[multilingual]'`."""


class CustomComparisonSettings(Section):
    """A custom comparison. Reference a function as `module:function`; from Python, pass the function itself."""

    attribute: str
    """The attribute whose values are compared."""
    function: str
    """Takes two lists of values, and returns a similarity for each pair: larger means more similar."""
    keys: str | None = None
    """Takes a value, and returns its blocking keys. Users with a rare key in common become candidates."""


class OutputSettings(Section):
    """The published results. Changing these settings repeats no training."""

    top_k: int = Field(10, ge=1, le=100)
    """The maximum number of candidates for each source user. A run of over 128,000 users keeps at most 10, unless
    `matcher.budget` is raised."""
    min_probability: float = Field(0.5, ge=0, le=1)
    """A predicted pair is a match if its probability is above this. The papers' presets reject any other value."""
    target_precision: float | None = Field(None, gt=0, lt=1)
    """Publish the largest set of matches whose estimated precision reaches this, instead of using `min_probability`.
    With `networks` or `duplicates`, clustering into people then changes the precision slightly. The papers' presets
    reject it."""
    report_profiles: bool = True
    """Whether `report.html` shows profile text. Disable it before you distribute the page."""


class Settings(Section):
    """All settings of a run, other than its inputs."""

    seed: int = Field(0, ge=0, lt=2**31)
    """The same input, settings and seed give the same output on CPU."""
    engine: EngineSetting = "auto"
    """The engine of the table transforms. `auto` selects Spark under spark-submit and Airflow, in a caller's Spark
    session and for a large input, and otherwise the embedded engine, which needs no JVM. Changing it repeats no
    step."""
    encoder: Literal["auto", "jarua", "mguil", "none"] = "auto"
    """The neural network that embeds users. `auto` runs the first round without one, and trains JARUA's from the second
    round only if no model could be fitted. With `bootstrap.method: mutual`, it means `jarua`. A job with `networks` or
    `duplicates` uses no encoder."""
    clustering: bool = False
    """Whether to compute each network's clustering coefficient, for the manifest's version of JARUA's Table 2. It
    starts Spark, and needs a source and a target."""
    comparisons: dict[str, CustomComparisonSettings] = {}
    """Custom comparisons, keyed by the name that explanations show. The papers' presets use none."""
    text: TextSettings = TextSettings()
    paths: PathSettings = PathSettings()
    jarua: JaruaSettings = JaruaSettings()
    mguil: MguilSettings = MguilSettings()
    training: TrainingSettings = TrainingSettings()
    bootstrap: BootstrapSettings = BootstrapSettings()
    matcher: MatcherSettings = MatcherSettings()
    output: OutputSettings = OutputSettings()

    @field_validator("output")
    @classmethod
    def _validate_thresholds(cls, output: OutputSettings, info: ValidationInfo) -> OutputSettings:
        """Reject probability thresholds with `bootstrap.method: mutual`, which outputs no probabilities."""
        changed_keys = sorted(output.model_dump(exclude_defaults=True).keys() & {"min_probability", "target_precision"})
        if changed_keys and "bootstrap" in info.data and info.data["bootstrap"].method == "mutual":
            raise ValueError(
                f"the papers' presets (bootstrap.method mutual) give no probabilities, so "
                f"{' and '.join(changed_keys)} would have no effect. Remove the preset, or use bootstrap.min_cosine "
                "instead"
            )
        return output

    @model_validator(mode="after")
    def _resolve_mutual_encoder(self) -> Self:
        """With `bootstrap.method: mutual`, resolve the encoder `auto` to `jarua`, and reject `none`."""
        if self.encoder == "none" and self.bootstrap.method == "mutual":
            raise ValueError("bootstrap.method mutual compares embeddings, so it needs an encoder other than none")
        if self.encoder == "auto" and self.bootstrap.method == "mutual":
            vars(self)["encoder"] = "jarua"  # the model is frozen once it has been validated
        return self
