"""The works that a report can cite, each under the words that cite it."""

REFERENCES = {
    "Bell and McCaffrey": (
        "Bell, R. M., & McCaffrey, D. F. (2002). Bias reduction in standard errors for linear "
        "regression with multi-stage samples. Survey Methodology, 28, 169–181."
    ),
    "Bradbury": (
        "Bradbury, J., et al. (2018). JAX: Composable transformations of Python+NumPy programs."
    ),
    "Danks": (
        "Danks, D., Griffiths, T. L., & Tenenbaum, J. B. (2003). Dynamical causal learning. "
        "Advances in Neural Information Processing Systems, 15."
    ),
    "Dayan": (
        "Dayan, P., & Kakade, S. (2001). Explaining away in weight space. Advances in Neural "
        "Information Processing Systems, 13."
    ),
    "DeLosh": (
        "DeLosh, E. L., Busemeyer, J. R., & McDaniel, M. A. (1997). Extrapolation: The sine qua "
        "non for abstraction in function learning. Journal of Experimental Psychology: Learning, "
        "Memory, and Cognition, 23, 968–986."
    ),
    "Gelman": (
        "Gelman, A., Meng, X.-L., & Stern, H. (1996). Posterior predictive assessment of model "
        "fitness via realized discrepancies. Statistica Sinica, 6, 733–807."
    ),
    "Griffiths, Lucas": (
        "Griffiths, T. L., Lucas, C. G., Williams, J. J., & Kalish, M. L. (2008). Modeling human "
        "function learning with Gaussian processes. Advances in Neural Information Processing "
        "Systems, 21."
    ),
    "Hattori": (
        "Hattori, M., & Oaksford, M. (2007). Adaptive non-interventional heuristics for "
        "covariation detection in causal induction: Model comparison and rational analysis. "
        "Cognitive Science, 31, 765–814."
    ),
    "Hoffman": (
        "Hoffman, M. D., & Gelman, A. (2014). The No-U-Turn sampler. Journal of Machine Learning "
        "Research, 15, 1593–1623."
    ),
    "Kalish, Lewandowsky": (
        "Kalish, M. L., Lewandowsky, S., & Kruschke, J. K. (2004). Population of linear experts: "
        "Knowledge partitioning and function learning. Psychological Review, 111, 1072–1099."
    ),
    "Lu, Yuille": (
        "Lu, H., Yuille, A. L., Liljeholm, M., Cheng, P. W., & Holyoak, K. J. (2008). Bayesian "
        "generic priors for causal learning. Psychological Review, 115, 955–984."
    ),
    "Lucas, Griffiths": (
        "Lucas, C. G., Griffiths, T. L., Williams, J. J., & Kalish, M. L. (2015). A rational "
        "model of function learning. Psychonomic Bulletin & Review, 22, 1193–1215."
    ),
    "Naylor": (
        "Naylor, J. C., & Smith, A. F. M. (1982). Applications of a method for the efficient "
        "computation of posterior distributions. Applied Statistics, 31, 214–225."
    ),
    "Perales": (
        "Perales, J. C., & Shanks, D. R. (2007). Models of covariation-based causal judgment: A "
        "review and synthesis. Psychonomic Bulletin & Review, 14, 577–596."
    ),
    "Phan": (
        "Phan, D., Pradhan, N., & Jankowiak, M. (2019). Composable effects for flexible and "
        "accelerated probabilistic programming in NumPyro. arXiv:1912.11554."
    ),
    "Rescorla": (
        "Rescorla, R. A., & Wagner, A. R. (1972). A theory of Pavlovian conditioning: Variations "
        "in the effectiveness of reinforcement and nonreinforcement. In A. H. Black & W. F. "
        "Prokasy (Eds.), Classical conditioning II (pp. 64–99). Appleton-Century-Crofts."
    ),
    "Tenenbaum & Griffiths": (
        "Tenenbaum, J. B., & Griffiths, T. L. (2000). Structure learning in human causal "
        "induction. Advances in Neural Information Processing Systems, 13."
    ),
    "Van Hamme": (
        "Van Hamme, L. J., & Wasserman, E. A. (1994). Cue competition in causality judgments: The "
        "role of nonpresentation of compound stimulus elements. Learning and Motivation, 25, "
        "127–151."
    ),
    "Wu, Schulz": (
        "Wu, C. M., Schulz, E., Speekenbrink, M., Nelson, J. D., & Meder, B. (2018). "
        "Generalization guides human exploration in vast decision spaces. Nature Human Behaviour, "
        "2, 915–924."
    ),
}
