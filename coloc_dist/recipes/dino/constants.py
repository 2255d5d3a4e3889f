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
OTHERS_WEIGHT = 0.5  # of other classes, against generic photos; more mutes what the classes share
CLASS_BACKGROUND_WEIGHT = 0.5  # in the final covariance; more shrinks objects to their parts
FINAL_RIDGE = 0.004  # added to that covariance; more takes in an object's less typical parts

# Fit: examples.
EXAMPLE_LEVEL = 0.25  # OBJECT_LEVEL inside an example's box; less takes in the box's background
MAX_EXAMPLE_WEIGHT = 0.9  # of many examples in the object mean; more ignores the other images
EXAMPLE_PSEUDOCOUNT = 3  # so many examples get half their weight; fewer lets an odd one dominate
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
MIN_PEAK = 1e-3  # a lower peak response is not divided by; less amplifies noise

# Fit: the probes. A change to the first three also needs the head to be trained again.
CENTRE_WEIGHT = 1.0  # how fast a patch's weight falls towards its box's sides; more learns cores
NEGATIVE_WEIGHT = 3.0  # of all background against all objects; more misses faint objects
POSITION_RIDGE = 0.3  # of the position probes; more keeps them nearer to 0
PENALTY = 0.05  # of the logistic regression; less follows the boxed images more closely
MAX_EXAMPLES = 100  # images that the probes are fitted on; more take longer
VIEWS = 150  # windows on those images, in all; more take longer
POOLED_PATCHES = 12_000  # sampled of the objects, and of the background; more take longer

# Fit: the correction of boxes.
MATCH_IOU = 0.25  # from which a box is meant for an example; more cannot learn wide margins
MAX_SHIFT = 0.7  # of a side, in the box's size; more lets odd examples decide
CORRECTION_RIDGE = 5  # so many example boxes get half of their correction; more is slower to learn

# Search: the pyramid. A span is the patches along a side of a box.
SMALL_SPANS = 1.5, 3.0  # from needing the next level to not; higher is more exact, and slower
MIN_NEED = 0.7  # in small objects, for a window to be opened; less finds more, and is slower
SMALL_CLASS_WEIGHT = 2  # times more need where the examples are small; more finds fainter ones
MAX_WINDOWS = 24  # at a level that the examples do not call for; more finds more, slowly
MIN_SPAN = 0.4  # at which an object leaves a trace; more starts from finer tiles
MAX_ENLARGEMENT = 2.5  # of an image's pixels; more boxes tinier objects, and noise
WINDOW_MARGIN = 0.04  # of a window, clear of the boxes that it is for; more needs more windows

# Search: many classes.
MIN_EVIDENCE = 0.6  # in a view, to look for a class there; less finds fainter objects, more slowly
MIN_EAGERNESS = 0.35  # to zoom, beside a class in its own images; more finds smaller ones, slowly

# Search: the boxes.
MIN_SCORE = 0.015  # of a box; less finds more, nearly all of them wrong
NMS_IOU = 0.5  # above which two boxes are one; more keeps repeats, and overlapping objects
VOTE_IOU = 0.6  # from which a box moves the one that is kept; less blurs neighbours together
CUT_DISCOUNT = 0.3  # on the score of a box that a window cuts; more admits halves of objects
AREA_POWER = 0.5  # of a box's area in its prior; more makes the largest object rank 0
EVIDENCE_PATCHES = 3  # the top responses that are an image's evidence; more misses small objects
MIN_VARIANCE = 0.01  # added to a layout profile's, as one row has none; more mutes thin boxes
