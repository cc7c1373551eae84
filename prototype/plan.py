K=dict(hold=4); PG=K|dict(adv_corr=0); AD=K|dict(adapt=1); R=dict(re_critic=4,re_actor=4)
mj=dict(num_envs=16,rollout_steps=128,epochs=10,minibatches=8,hidden=[128,128],learning_rate=3e-4)
cont={"ppo":{},"ppo lam.88":dict(gae_lambda=.88),"ppo lam.98":dict(gae_lambda=.98),"ppo lr1e-3":dict(learning_rate=1e-3),"ppo clr3":dict(critic_lr=3),"ppo g.995":dict(gamma=.995),"ppo std-1":dict(log_std=-1),"ppo clip.3":dict(clip=.3),"ppo wd":dict(decay=.1),
"ppo reC":dict(re_critic=4),"ppo reCA":R|dict(adapt=1),"ppo reCA lr2":R|dict(adapt=1,learning_rate=2e-4),"sv4 pa reCAs lr2":PG|AD|R|dict(since=1,learning_rate=2e-4),"ppo churn":dict(re_critic=2,churn=1),
"sv4":K,"sv4 adapt":AD,"sv4 adapt2":AD|dict(lam_cap=2),"sv4 cap3":AD|dict(cap=3),"sv4 peng":PG,"sv4 peng adapt":PG|AD,"sv4 peng adapt2":PG|AD|dict(lam_cap=2),"sv4 advonly":K|dict(val_corr=0),
"sv4 pa reCs":PG|AD|dict(re_critic=4,since=1),"sv4 pa reCAs":PG|AD|R|dict(since=1),"sv4 pa reCA":PG|AD|R,"sv4 pa reC":PG|AD|dict(re_critic=4),"sv4 pa reCs clr3":PG|AD|dict(re_critic=4,since=1,critic_lr=3),"sv4 pa clip.3":PG|AD|dict(clip=.3),"sv4 pa out.5":PG|AD|dict(outer=.5),"sv4 pa out-.5":PG|AD|dict(outer=-.5,learning_rate=1e-3),"sv8 pa":PG|AD|dict(hold=8),
"lead2 pa":PG|AD|dict(hold=16,z=2,floor=.6),"drift pa":PG|AD|dict(hold=16,drift_gate=1,min_hold=3,floor=.8),"floor.85 pa":PG|AD|dict(hold=16,floor=.85)}
Q=dict(q=1); G=dict(gamma=.995)
mini={"ppo":{},"ppo lr5":dict(learning_rate=5e-3),"ppo reCA":R|dict(adapt=1),"ppo q":Q,
"sv4":K,"sv4 cap3":AD|dict(cap=3),"sv4 pa":PG|AD,"sv4 pa reCs":PG|AD|dict(re_critic=4,since=1),"sv4 pa reCAs":PG|AD|R|dict(since=1),"sv4 pa out.5":PG|AD|dict(outer=.5),"sv4 q":PG|AD|Q,"sv4 q all.3 re":AD|Q|R|dict(all_actions=1,q_mix=.3,since=1),"lead2 pa":PG|AD|dict(hold=16,z=2,floor=.6)}
one={"ppo":{}}
few={"ppo":{},"ppo lr5":dict(learning_rate=5e-3),"ppo lr5 wd":dict(learning_rate=5e-3,decay=.03),"ppo lr5 ent.01":dict(learning_rate=5e-3,entropy_coef=.01),"ppo lr5 g995":dict(learning_rate=5e-3)|G}
A,B="gymnax/Asterix-MinAtar","gymnax/Breakout-MinAtar"; m=dict(window=4,use_q=True)
GROUPS={"probe":(B,300000,8,{},one),"hopper":("brax/hopper",10**6,10,mj|dict(window=4),cont),"walker":("brax/walker2d",10**6,10,mj|dict(window=4),cont),
"asterix":(A,8*10**6,4,m,mini),"breakout":(B,5*10**6,8,m,mini),
"asterix-wide":(A,8*10**6,3,dict(hidden=[256,256]),few),"asterix-muon":(A,8*10**6,3,dict(muon=True),few)}
