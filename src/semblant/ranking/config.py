"""The weights and constants that determine the scores of the default method."""

from typing import NamedTuple


class RankingConfig(NamedTuple):
    """The constants of the ranking. `calibration` loads the fitted ones.

    The calibration models were fitted to visual scores that use these values, so changing one may
    require fitting them again. Constants that affect only speed or recall stay with their code.
    """

    # The weights of the query terms, which equalize the spreads of their scores.
    text_term_weight: float = 1.0
    example_term_weight: float = 0.15
    crop_term_weight: float = 0.5

    # Text: visual similarity.
    text_mean_weight: float = 0.5  # of the mean text embedding, which is subtracted
    # A pair of weights is for a short text and for a sentence, and is interpolated between them.
    text_token_count_range: tuple[int, int] = 3, 9
    # One or two words name an object, which may be small. A sentence describes a whole scene.
    text_region_weights: tuple[float, float] = 0.55, 0.2
    hub_weights: tuple[float, float] = 0, 0.4
    hub_temperature: float = 0.016  # of the soft maximum over the captions

    # Text: how far the cut-off is lowered, in log odds, between two token counts. A sentence
    # describes one picture, and each detail that the encoder misses lowers its probability.
    sentence_token_count_range: tuple[int, int] = 6, 9
    sentence_cutoff_reduction: float = 3  # 96% of COCO's captions then keep their picture

    # Text: attributes. A projection on an attribute's direction is about 1 if the text has it.
    colour_projection_range: tuple[float, float] = 0.3, 0.55  # from no evidence to certainty
    scene_projection_range: tuple[float, float] = 0.45, 0.8
    scene_cosine_range: tuple[float, float] = 0.15, 0.3  # to the attribute alone, like the next
    exclusive_attribute_cosine_range: tuple[float, float] = 0.45, 0.75
    attribute_temperature: float = 0.007  # the difference in similarity for one unit of log odds
    colour_weights: tuple[float, float] = 5, 0.4
    scene_weights: tuple[float, float] = 1, 0.3

    # Text: the score for one unit of a concept's log odds. A concept that only the encoder inferred
    # adds little to the encoder's own score.
    strong_evidence_weight: float = 0.1
    partial_evidence_weight: float = 0.02
    weak_evidence_weight: float = 0.003
    # For each concept of a phrase. They are divided by its word count.
    phrase_object_weight: float = 0.03
    phrase_concept_weight: float = 0.012

    # Text: a concept's log odds.
    min_concept_confidence: float = 0.004  # just below the lowest confidence that is stored
    phrase_log_odds_range: tuple[float, float] = -3.9, 2.2  # clips each concept of a phrase
    tag_log_odds_discount: float = 1.4  # a tag of 0.8 alone gives even odds of a match
    missing_concept_weight: float = 0.6  # how much it counts against a close visual match

    # Text: cosines to a concept's name, from no evidence of a paraphrase to certainty.
    paraphrase_cosine_range: tuple[float, float] = 0.33, 0.6

    # Text: the score and the log odds for a match in the user's labels, keywords or text.
    user_data_weight: float = 0.15
    user_data_log_odds: float = 5

    # Example: the fractions of (1 - visual similarity) that a region and shared objects can add.
    region_bonus_weight: float = 0.7
    shared_object_bonus_weight: float = 0.45
    shared_object_saturation_rate: float = 2.5
    # A typical hit's visual similarity, and the fraction of the remainder that its bonuses add.
    typical_hit_similarity: float = 0.6
    typical_hit_bonus: float = 0.4

    crop_region_weight: float = 0.7  # the global similarity has the remaining weight

    # A video's penalty, for a term of weight 1. Its limit preserves a briefly detected object.
    frame_count_weight: float = 0.004
    max_scene_penalty: float = 0.03
    same_scene_cosine_range: tuple[float, float] = 0.8, 0.9  # from another scene to the same

    # Feedback: the model, which the papers' methods also use.
    feedback_query_weight: float = 0.5  # of the score without feedback
    feedback_kernel_gamma: float = 1.5  # of the Gaussian kernel
    svm_cost: float = 5  # the penalty for a marked picture on the wrong side of its margin
    # For relevant and irrelevant pictures. Most of a library is irrelevant, so the decision
    # boundary lies nearer to the irrelevant ones.
    svm_margins: tuple[float, float] = 1.0, -0.3
    rocchio_relevant_weight: float = 1.5
    rocchio_irrelevant_weight: float = 0.15

    # Feedback: the default method. The encoder gives colour little weight, but users mark pictures
    # by it, so distances include a colour histogram with this weight relative to the embedding.
    feedback_colour_weight: float = 0.2
    feedback_max_match_squared_distance: float = 0.7  # to a relevant picture
    # A term's concept score is clipped to this, so that feedback orders the confident matches.
    feedback_max_concept_score: float = 0.15


CONFIG = RankingConfig()
