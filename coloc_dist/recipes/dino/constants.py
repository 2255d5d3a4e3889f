"""The recipe's tuned constants, by step. Those that define the stored arrays are in `extract`.

A pair is a range over which one treatment fades linearly into another.
"""

# Background statistics. A change to any but the ridges has no effect until `jobs.fit_dino` is run.
RIDGE = 0.002  # added to the covariance; more gives broader objects, with more surroundings
PERSON_RIDGE = 0.01  # the same for people; less covers faces only, not whole bodies
CLUSTERS = 64  # of patches, to balance; more balance finer kinds, from fewer patches each
BACKGROUND_ITERATIONS = 10  # of k-means, and of the person direction; more take longer
PERSON_PEAK_QUANTILE = 0.99  # of responses, taken as their peak; higher rests on fewer patches
PERSON_FIT_LEVEL = 0.47  # of that peak, above which a patch is a person's; less admits scenery
PERSON_ATTENTION_POWER = 0.25  # in such a patch's weight; more favours faces over bodies

# Fit: the first estimate of the object and its context.
MAX_BLOCKS = 8  # that a class is fitted on; more take longer, and accuracy levels off well before
ATTENTION_POWER = 0.5  # in a patch's weight; more favours faces over bodies
INITIAL_ATTENTION_POWER = 0.5  # added for the first estimate; more keeps to the most salient part
SINGLE_GROUP_ATTENTION_POWER = 1.5  # added, over the number of groups; less admits shared scenery
EPS_WEIGHT = 1e-6  # of a patch that should count only if no other does; more lets it interfere
MIN_ALLOWED = 0.1  # mask value under which a patch is not the object; more trims its edges
PEAK_ALLOWED = 0.5  # mask value over which a patch may set the peak; less lets neighbours set it

# Fit: self-training.
ITERATIONS = 8  # each drops more of what only accompanies the object, and takes a pass
OBJECT_LEVEL = 0.45  # of an image's peak response, above which is object; more keeps only parts
CONTEXT_WEIGHT = 1.2  # at 1 the context's response just cancels; more also mutes what resembles it
MIN_TARGET_RESPONSE = 0.5  # after cancelling, of that before; less amplifies noise
CLASS_BACKGROUND_WEIGHT = 0.5  # in the final covariance; more shrinks objects to their parts

# Fit: examples.
EXAMPLE_LEVEL = 0.25  # OBJECT_LEVEL inside an example's box; less takes in the box's background
MAX_EXAMPLE_WEIGHT = 0.9  # of many examples in the object mean; more ignores the other images
EXAMPLE_PSEUDOCOUNT = 3  # so many examples get half of that; fewer lets one odd example dominate
DISTRACTOR_WEIGHT = 2.0  # in the covariance, of what examples leave out; more mutes the object too
DISTRACTOR_COVERAGE = 0.3  # of a patch by a box, over which it is inside; more mutes object edges
DISTRACTOR_ATTENTION = 0.1  # outside the boxes, that gets half weight; less mutes a crop's margin

# Fit: people.
PERSON_LEVEL = 0.5  # response to the person direction that marks a person; less takes animals too
PERSON_AREA = 0.01  # of an image, at which it surely shows people; less counts stray patches
PERSON_CHECK_ITERATION = 2  # when people's share is measured; earlier, the object is still unclear
PERSON_SHARES = 0.3, 0.6  # of what responds, from bystanders to the class; lower boxes riders
PERSON_IMAGE_SHARES = 0.5, 0.8  # of images with people, likewise; lower lets a few crowds decide

# Fit and propose: motion before a fixed camera.
EXAMPLE_MOTION = 0.05, 0.25  # moving share of examples, parked to moving; lower trusts motion more
STATIC_WEIGHT = 0.02  # of a patch that does not move; more lets parked objects win
MOVER_FOCUS = 0.25  # from which a patch is on a mover; more loses parts coloured like the scenery
MOVER_RESPONSES = 0.3, 0.6  # of the peak, from another thing to the class; lower follows any mover

MIN_PEAK = 1e-3
CENTRE_WEIGHT = 1.0
NEGATIVE_WEIGHT = 3.0
POSITION_RIDGE = 0.3
OTHERS_WEIGHT = 0.5
PENALTY = 0.05
POOLED_PATCHES = 12000
MAX_EXAMPLES = 100
MAX_VIEWS = 150
FOUND_VIEWS = 4
ENOUGH_EXAMPLES = 0, 0.5
MIN_EXAMPLE_SHARE = 0.3
SEARCHED_IMAGES = 24
NEGATIVES_SHARE = 0.5
CORRECTION_RIDGE = 5
MAX_EXCESS = 1.5
MIN_STRETCH = 0.4
MATCH_IOU = 0.25
SURE = 0.6
UNSURE = 0.15
MAX_ENLARGEMENT = 2.5
SMALL_SPANS = 1.5, 3.0
MIN_SPAN = 0.4
MIN_NEED = 0.5
NEED_POWER = 2
WINDOW_MARGIN = 0.04
MIN_SCORE = 0.015
NMS_IOU = 0.5
VOTE_IOU = 0.6
CUT_DISCOUNT = 0.3
MIN_VARIANCE = 0.01
EVIDENCE_PATCHES = 3
AREA_POWER = 0.1
FOUND_WEIGHT = 0
TRUST_POWER = 0
MIX = 0
